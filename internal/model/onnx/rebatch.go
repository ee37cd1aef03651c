package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// shapeInputs maps an operator to the index of the input that gives the shape of its result.
var shapeInputs = map[string]int{"Reshape": 1, "Resize": 3}

// Rebatch rewrites a model that was exported for one picture, so that it takes a batch of several. Exporters write the
// batch size into the constant shapes that pictures pass through, so Rebatch changes those shapes. That is right for
// most models but not for all, so the caller must compare the result's outputs with the original's.
func Rebatch(path string, batch int) ([]byte, error) {
	return rewrite(path, func(graph message) (message, error) {
		known := constants(graph)
		// hasBatch holds the values that are computed from the input's elements, and so have its batch axis.
		hasBatch := map[string]bool{}
		for _, input := range inputs(graph) {
			hasBatch[input.text(valueName)] = true
		}
		setBatch := func(value message) message {
			if !hasBatch[value.text(valueName)] {
				return value
			}
			return withFirstAxis(value, batch)
		}
		graph = graph.edit(graphInput, setBatch)

		var nodes []field
		for i, node := range graph.children(graphNode) {
			op := node.text(nodeOp)
			from := node.texts(nodeInput)
			if op == "DynamicQuantizeLinear" {
				return nil, errors.New("it quantises by the range of the whole batch")
			}
			at, takesShape := shapeInputs[op]
			if takesShape && at < len(from) && hasBatch[from[0]] {
				// The node gets a constant of its own, since other nodes may share the original shape.
				if shape := int64s(known[from[at]]); len(shape) > 0 && shape[0] == 1 {
					shape[0] = int64(batch)
					from[at] = fmt.Sprintf("vidinfer/shape%d", i)
					nodes = append(nodes, shapeNode(from[at], shape))
					node = withTexts(node, nodeInput, from)
				}
			}
			readsBatch := slices.ContainsFunc(from, func(name string) bool { return hasBatch[name] })
			for _, to := range node.texts(nodeOutput) {
				hasBatch[to] = readsBatch && op != "Shape" && to != ""
			}
			nodes = append(nodes, nested(graphNode, node...))
		}
		return graph.replace(graphNode, nodes...).edit(graphOutput, setBatch), nil
	})
}

// withFirstAxis returns an input or an output whose first axis has a new length. A scalar stays as it is.
func withFirstAxis(value message, length int) message {
	return editTensorType(value, func(t message) message {
		return t.edit(typeShape, func(shape message) message {
			first := slices.IndexFunc(shape, func(f field) bool { return f.number == shapeDim })
			if first >= 0 {
				shape[first] = nested(shapeDim, integer(dimValue, int64(length)))
			}
			return shape
		})
	})
}

// int64s returns a copy of a tensor's elements, or nil if they are not int64.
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
