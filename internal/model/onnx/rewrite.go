package onnx

import (
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// Cached returns the path of a rewritten model in the cache. It calls rewrite only if the cached file is missing or
// damaged. key tells the rewrites of one model apart.
func Cached(path, key string, rewrite func(path string) ([]byte, error)) (string, error) {
	cached := CachePath("models", path, key)
	isWhole := read(cached, func(_, _ message) error { return nil }) == nil
	if isWhole {
		return cached, nil
	}
	data, err := rewrite(path)
	if err != nil {
		return "", err
	}
	return cached, cache.Write(cached, data)
}

// CachePath returns the path of a cache file that is derived from a model. The path changes whenever the model's file
// or its external data does.
func CachePath(kind, path string, key ...string) string {
	_ = read(path, func(model, _ message) error { // whoever loads the model reports a damaged file
		for _, name := range externalFiles(model) {
			key = append(key, cache.PathFor(kind, filepath.Join(filepath.Dir(path), name)))
		}
		return nil
	})
	return cache.PathFor(kind, path, key...)
}

// rewrite returns a file's bytes with its graph changed. It drops the recorded shapes and types of the graph's
// inner values, which the change could make wrong. The result needs no other files.
func rewrite(path string, change func(graph message) (message, error)) (data []byte, err error) {
	err = read(path, func(model, _ message) error {
		model, err := withDataInside(model, filepath.Dir(path))
		if err != nil {
			return err
		}
		changed, err := change(model.child(modelGraph).replace(graphValueInfo))
		if err != nil {
			return err
		}
		data = model.replace(modelGraph, nested(modelGraph, changed...)).encode()
		return nil
	})
	return data, err
}

// newNode returns a graph's field for a node that has one output and one attribute.
func newNode(op string, from []string, to string, attribute ...field) field {
	node := message{blob(nodeOp, op), blob(nodeOutput, to), nested(nodeAttribute, attribute...)}
	return nested(graphNode, withTexts(node, nodeInput, from)...)
}

func constantNode(name string, tensor message) field {
	return newNode("Constant", nil, name,
		blob(attributeName, "value"), integer(attributeKind, kindTensor), nested(attributeTensor, tensor...))
}

// withTexts returns a copy of a message in which texts are the values of a repeated field.
func withTexts(m message, number protowire.Number, texts []string) message {
	m = m.replace(number)
	for _, text := range texts {
		m = append(m, blob(number, text))
	}
	return m
}

// constants returns the tensors that are known without running the model, by name.
func constants(graph message) map[string]message {
	known := map[string]message{}
	for _, tensor := range graph.children(graphInitializer) {
		known[tensor.text(tensorName)] = tensor
	}
	for _, node := range graph.children(graphNode) {
		if node.text(nodeOp) == "Constant" {
			known[node.text(nodeOutput)] = node.child(nodeAttribute, attributeTensor)
		}
	}
	return known
}

// editTensorType changes the type of an input or output.
func editTensorType(value message, change func(message) message) message {
	return value.edit(valueType, func(t message) message { return t.edit(typeTensor, change) })
}

// attribute returns a node's attribute, or nil if the node lacks it.
func attribute(node message, name string) message {
	for _, a := range node.children(nodeAttribute) {
		if a.text(attributeName) == name {
			return a
		}
	}
	return nil
}

func intsAttribute(name string, values ...int64) field {
	a := message{blob(attributeName, name), integer(attributeKind, kindInts)}
	for _, value := range values {
		a = append(a, integer(attributeInts, value))
	}
	return nested(nodeAttribute, a...)
}
