package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/x448/float16"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// fullInputs gives, for operators that need f32, the first of their inputs that does.
var fullInputs = map[string]int{"Resize": 1, "Upsample": 1, "NonMaxSuppression": 0, "DynamicQuantizeLinear": 0}

// Half returns a model that computes in f16 where it did in f32. Its inputs and outputs keep their types. An engine
// refuses the result if an operator has no f16 form.
func Half(path string) ([]byte, error) {
	return rewrite(path, func(graph message) (message, error) {
		known, ends, renamed := constants(graph), map[string]bool{}, map[string]string{}
		var first, middle, final []field
		rename := func(value message) (outer, inner string, full bool) {
			outer = value.text(valueName)
			if ends[outer], full = true, value.child(valueType, typeTensor).int(typeElement) == codeF32; full {
				renamed[outer] = "vidinfer/half/" + outer
			}
			return outer, renamed[outer], full
		}
		for _, input := range inputs(graph) {
			if outer, inner, full := rename(input); full {
				first = append(first, castNode(outer, inner, codeF16))
			}
		}
		for _, output := range graph.children(graphOutput) {
			if outer, inner, full := rename(output); full {
				final = append(final, castNode(inner, outer, codeF32))
			}
		}
		inner := func(names []string) []string {
			for i, name := range names {
				names[i] = cmp.Or(renamed[name], name)
			}
			return names
		}

		for i, node := range graph.children(graphNode) {
			from := inner(node.texts(nodeInput))
			if at, needsFull := fullInputs[node.text(nodeOp)]; needsFull {
				for ; at < len(from); at++ {
					if tensor := known[from[at]]; tensor.int(tensorType) == codeF32 {
						from[at] = fmt.Sprintf("vidinfer/full%d/%d", i, at)
						middle = append(middle, constantNode(from[at], tensor))
					}
				}
			}
			node = withTexts(withTexts(node, nodeInput, from), nodeOutput, inner(node.texts(nodeOutput)))
			middle = append(middle, nested(graphNode, node.edit(nodeAttribute, halveAttribute)...))
		}
		return graph.replace(graphNode, slices.Concat(first, middle, final)...).edit(graphInitializer, halveTensor).
			edit(graphInput, func(value message) message {
				if ends[value.text(valueName)] || value.child(valueType, typeTensor).int(typeElement) != codeF32 {
					return value
				}
				return editTensorType(value, func(t message) message { return t.replace(typeElement, integer(typeElement, codeF16)) })
			}), nil
	})
}

func castNode(from, to string, code int64) field {
	return newNode("Cast", []string{from}, to, blob(attributeName, "to"), integer(attributeKind, kindInt), integer(attributeInt, code))
}

func halveAttribute(attribute message) message {
	if attribute.text(attributeName) == "to" && attribute.int(attributeInt) == codeF32 {
		return attribute.replace(attributeInt, integer(attributeInt, codeF16))
	}
	return attribute.edit(attributeTensor, halveTensor)
}

func halveTensor(tensor message) message {
	const largest = 65504
	if tensor.int(tensorType) != codeF32 {
		return tensor
	}
	values := compute.Cast[float32](slices.Concat(slices.Concat(tensor.values(tensorRaw), tensor.values(tensorFloats))...))
	halves := make([]float16.Float16, len(values))
	for i, value := range values {
		halves[i] = float16.Fromfloat32(min(max(value, -largest), largest))
	}
	return tensor.replace(tensorFloats).replace(tensorRaw, blob(tensorRaw, compute.Cast[byte](halves))).replace(tensorType, integer(tensorType, codeF16))
}
