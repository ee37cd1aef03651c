package onnx

import (
	"fmt"
	"maps"
	"slices"
)

// UnsignActivations rewrites a model that quantises activations to i8, so that it quantises them to u8. The zero points
// move by 128 too, so the dequantised numbers stay the same.
func UnsignActivations(path string) ([]byte, error) {
	// The first pass spares most models a rewrite, which would read all of their external data.
	err := read(path, func(_, graph message) error {
		if len(findSignedActivations(graph)) == 0 {
			return ErrUnchanged
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rewrite(path, func(graph message) (message, error) {
		known := constants(graph)
		isSigned := findSignedActivations(graph)
		var nodes []field
		for i, node := range graph.children(graphNode) {
			from := node.texts(nodeInput)
			isConcerned := isSigned[node.text(nodeOutput)] || isSigned[node.firstText(nodeInput)]
			if isConcerned && hasSignedZeroPoint(node, known) {
				zeroPoint := unsign(known[from[zeroPointInput]])
				from[zeroPointInput] = fmt.Sprintf("vidinfer/unsigned%d", i)
				nodes = append(nodes, constantNode(from[zeroPointInput], zeroPoint))
				node = withTexts(node, nodeInput, from)
			}
			nodes = append(nodes, nested(graphNode, node...))
		}
		return graph.replace(graphNode, nodes...), nil
	})
}

// zeroPointInput is the index of the zero point among the inputs of QuantizeLinear and DequantizeLinear.
const zeroPointInput = 2

func hasSignedZeroPoint(node message, known map[string]message) bool {
	from := node.texts(nodeInput)
	return len(from) > zeroPointInput && known[from[zeroPointInput]].int(tensorType) == codeI8
}

// findSignedActivations returns the values that are quantised to i8 while the model runs, and then only dequantised.
func findSignedActivations(graph message) map[string]bool {
	known := constants(graph)
	found := map[string]bool{}
	readers := map[string]int{}
	for _, node := range graph.children(graphNode) {
		op, source := node.text(nodeOp), node.firstText(nodeInput)
		switch {
		case op == "QuantizeLinear" && hasSignedZeroPoint(node, known) && known[source] == nil:
			found[node.text(nodeOutput)] = true
		case op == "DequantizeLinear" && hasSignedZeroPoint(node, known):
			readers[source]--
		}
	}
	// What remains in readers after this count is the readers of other kinds, in subgraphs too.
	visit(graph, graphProto, nodeProto, func(node message) {
		for _, name := range node.texts(nodeInput) {
			readers[name]++
		}
	})
	for _, output := range graph.children(graphOutput) {
		readers[output.text(valueName)]++
	}
	maps.DeleteFunc(found, func(name string, _ bool) bool { return readers[name] > 0 })
	return found
}

// unsign adds 128 to each element of an i8 tensor, and makes the tensor u8.
func unsign(tensor message) message {
	data := slices.Concat(tensor.values(tensorRaw)...)
	for _, value := range tensor.ints(tensorInt32s) {
		data = append(data, byte(value))
	}
	for i := range data {
		data[i] += 128
	}
	return tensor.replace(tensorName).replace(tensorInt32s).
		replace(tensorRaw, blob(tensorRaw, data)).
		replace(tensorType, integer(tensorType, codeU8))
}
