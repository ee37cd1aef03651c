package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// shapeInputs gives the place, among an operator's inputs, of the shape that it makes.
var shapeInputs = map[string]int{"Reshape": 1, "Resize": 3}

// Rebatch returns a model that was exported for one picture, made to take several. Exporters write the batch into
// the constant shapes that pictures pass through, so those are changed. That is right for most models and not for
// all: the caller must compare the two.
func Rebatch(path string, batch int) ([]byte, error) {
	return rewrite(path, func(graph message) (message, error) {
		known, carries := constants(graph), map[string]bool{}
		for _, input := range inputs(graph) {
			carries[input.text(valueName)] = true
		}
		setBatch := func(value message) message {
			if !carries[value.text(valueName)] {
				return value
			}
			return editTensorType(value, func(t message) message {
				return t.edit(typeShape, func(shape message) message {
					if first := slices.IndexFunc(shape, func(f field) bool { return f.number == shapeDim }); first >= 0 {
						shape[first] = nested(shapeDim, integer(dimValue, int64(batch)))
					}
					return shape
				})
			})
		}
		graph = graph.edit(graphInput, setBatch)

		var nodes []field
		for i, node := range graph.children(graphNode) {
			op, from := node.text(nodeOp), node.texts(nodeInput)
			if op == "DynamicQuantizeLinear" {
				return nil, errors.New("it quantises by the range of the whole batch")
			}
			if at, shapes := shapeInputs[op]; shapes && at < len(from) && carries[from[0]] {
				if shape := int64s(known[from[at]]); len(shape) > 0 && shape[0] == 1 {
					shape[0], from[at] = int64(batch), fmt.Sprintf("vidinfer/shape%d", i)
					nodes, node = append(nodes, shapeNode(from[at], shape)), withTexts(node, nodeInput, from)
				}
			}
			for _, to := range node.texts(nodeOutput) {
				carries[to] = op != "Shape" && to != "" && slices.ContainsFunc(from, func(name string) bool { return carries[name] })
			}
			nodes = append(nodes, nested(graphNode, node...))
		}
		return graph.replace(graphNode, nodes...).edit(graphOutput, setBatch), nil
	})
}

func int64s(tensor message) []int64 {
	if tensor.int(tensorType) != codeI64 {
		return nil
	}
	return slices.Concat(compute.Cast[int64](slices.Concat(tensor.values(tensorRaw)...)), tensor.ints(tensorInt64s))
}

func shapeNode(name string, shape []int64) field {
	return constantNode(name, message{
		integer(tensorDims, int64(len(shape))), integer(tensorType, codeI64), blob(tensorRaw, compute.Cast[byte](shape)),
	})
}
