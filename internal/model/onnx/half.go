package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/x448/float16"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// firstF32Input lists the operators that need some inputs in f32, with the index from which their inputs need it.
var firstF32Input = map[string]int{"Resize": 1, "Upsample": 1, "NonMaxSuppression": 0, "DynamicQuantizeLinear": 0}

// Half returns a model that computes in f16 where it did in f32. Its inputs and outputs keep their types. An engine
// refuses the result if an operator has no f16 form.
func Half(path string) ([]byte, error) {
	return rewrite(path, func(graph message) (message, error) {
		// Each f32 input and output gets an f16 copy inside the graph, and a cast between the two.
		isPort := map[string]bool{}
		halfNames := map[string]string{}
		var inputCasts, outputCasts []field
		for _, input := range inputs(graph) {
			name := input.text(valueName)
			isPort[name] = true
			if isF32(input) {
				halfNames[name] = halfPrefix + name
				inputCasts = append(inputCasts, castNode(name, halfNames[name], codeF16))
			}
		}
		for _, output := range graph.children(graphOutput) {
			name := output.text(valueName)
			isPort[name] = true
			if isF32(output) {
				halfNames[name] = halfPrefix + name
				outputCasts = append(outputCasts, castNode(halfNames[name], name, codeF32))
			}
		}
		nodes := slices.Concat(inputCasts, halveNodes(graph, halfNames), outputCasts)
		graph = graph.replace(graphNode, nodes...).edit(graphInitializer, halveTensor)

		// Old files list the weights as inputs too, and those entries must have the weights' new type.
		return graph.edit(graphInput, func(value message) message {
			if isPort[value.text(valueName)] || !isF32(value) {
				return value
			}
			return editTensorType(value, func(t message) message {
				return t.replace(typeElement, integer(typeElement, codeF16))
			})
		}), nil
	})
}

const halfPrefix = "vidinfer/half/"

func isF32(value message) bool { return value.child(valueType, typeTensor).int(typeElement) == codeF32 }

// halveNodes returns a graph's nodes in f16. halfNames maps the name of an input or an output to the name of its copy.
func halveNodes(graph message, halfNames map[string]string) (nodes []field) {
	known := constants(graph)
	rename := func(names []string) []string {
		for i, name := range names {
			names[i] = cmp.Or(halfNames[name], name)
		}
		return names
	}
	for i, node := range graph.children(graphNode) {
		from := rename(node.texts(nodeInput))
		if first, needsF32 := firstF32Input[node.text(nodeOp)]; needsF32 {
			// The node gets f32 copies of its constants, since the originals become f16.
			for at := first; at < len(from); at++ {
				if tensor := known[from[at]]; tensor.int(tensorType) == codeF32 {
					from[at] = fmt.Sprintf("vidinfer/full%d/%d", i, at)
					nodes = append(nodes, constantNode(from[at], tensor))
				}
			}
		}
		node = withTexts(node, nodeInput, from)
		node = withTexts(node, nodeOutput, rename(node.texts(nodeOutput)))
		nodes = append(nodes, nested(graphNode, node.edit(nodeAttribute, halveAttribute)...))
	}
	return nodes
}

func castNode(from, to string, code int64) field {
	return newNode("Cast", []string{from}, to,
		blob(attributeName, "to"), integer(attributeKind, kindInt), integer(attributeInt, code))
}

// halveAttribute turns a Cast to f32 into a Cast to f16, and converts a Constant's tensor.
func halveAttribute(attribute message) message {
	if attribute.text(attributeName) == "to" && attribute.int(attributeInt) == codeF32 {
		return attribute.replace(attributeInt, integer(attributeInt, codeF16))
	}
	return attribute.edit(attributeTensor, halveTensor)
}

// halveTensor converts an f32 tensor to f16. Values beyond f16's range are clamped, so that none becomes infinite.
func halveTensor(tensor message) message {
	const maxF16 = 65504
	if tensor.int(tensorType) != codeF32 {
		return tensor
	}
	chunks := slices.Concat(tensor.values(tensorRaw), tensor.values(tensorFloats))
	values := compute.Cast[float32](slices.Concat(chunks...))
	halves := make([]float16.Float16, len(values))
	for i, value := range values {
		halves[i] = float16.Fromfloat32(min(max(value, -maxF16), maxF16))
	}
	return tensor.replace(tensorFloats).
		replace(tensorRaw, blob(tensorRaw, compute.Cast[byte](halves))).
		replace(tensorType, integer(tensorType, codeF16))
}
