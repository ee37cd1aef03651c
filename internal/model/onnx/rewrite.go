package onnx

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// Cached returns the path of a rewritten model. It is written only if the cache lacks it whole.
func Cached(path, key string, rewrite func(path string) ([]byte, error)) (string, error) {
	cached := cache.PathFor("models", path, key)
	if read(cached, func(_, _ message) error { return nil }) == nil {
		return cached, nil
	}
	data, err := rewrite(path)
	if err != nil {
		return "", err
	}
	return cached, cache.Write(cached, data)
}

// rewrite returns a file's bytes with its graph changed. Recorded shapes and types of inner values are dropped.
func rewrite(path string, change func(graph message) (message, error)) (data []byte, err error) {
	err = read(path, func(model, graph message) error {
		if slices.ContainsFunc(graph.children(graphInitializer), func(t message) bool { return t.values(tensorExternal) != nil }) {
			return errors.New("its weights are in other files")
		}
		graph, err := change(graph.replace(graphValueInfo))
		if err == nil {
			data = model.replace(modelGraph, nested(modelGraph, graph...)).encode()
		}
		return err
	})
	return data, err
}

func newNode(op string, from []string, to string, attribute ...field) field {
	node := message{blob(nodeOp, op), blob(nodeOutput, to), nested(nodeAttribute, attribute...)}
	return nested(graphNode, withTexts(node, nodeInput, from)...)
}

func constantNode(name string, tensor message) field {
	return newNode("Constant", nil, name, blob(attributeName, "value"), integer(attributeKind, kindTensor), nested(attributeTensor, tensor...))
}

func withTexts(m message, number protowire.Number, texts []string) message {
	m = m.replace(number)
	for _, text := range texts {
		m = append(m, blob(number, text))
	}
	return m
}

// constants returns the tensors that are known without running, by name.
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

// attribute returns nothing for one that the node lacks.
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
