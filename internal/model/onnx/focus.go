package onnx

import (
	"errors"
	"slices"
)

var errNoFocus = errors.New("it has no focus layer")

// FoldFocus returns a model without the "focus" layer that YOLOX and early YOLOv5 start with: four slices of every
// other pixel, stacked and convolved. One convolution with twice the kernel and stride makes the very same sums, and
// engines run it much faster than the slices.
func FoldFocus(path string) ([]byte, error) {
	return rewrite(path, func(graph message) (message, error) {
		known, nodes := constants(graph), graph.children(graphNode)
		makers := makersOf(nodes)
		for i, conv := range nodes {
			from := conv.texts(nodeInput)
			if conv.text(nodeOp) != "Conv" || len(from) < 2 {
				continue
			}
			picture, phases := findFocus(makers[from[0]], makers, known)
			weights, pads := interleave(known[from[1]], phases), attribute(conv, "pads").ints(attributeInts)
			notOne := func(n int64) bool { return n != 1 }
			if weights == nil || len(pads) != 4 || attribute(conv, "group").int(attributeInt) > 1 || slices.ContainsFunc(
				slices.Concat(attribute(conv, "strides").ints(attributeInts), attribute(conv, "dilations").ints(attributeInts)), notOne) {
				continue
			}
			from[0], from[1] = picture, "vidinfer/focus"
			nodes[i] = withTexts(conv, nodeInput, from).replace(nodeAttribute, intsAttribute("strides", 2, 2),
				intsAttribute("pads", 2*pads[0], 2*pads[1], 2*pads[2], 2*pads[3]), intsAttribute("kernel_shape", weights.ints(tensorDims)[2:]...))
			return graph.replace(graphNode, append([]field{constantNode(from[1], weights)}, used(graph, nodes)...)...), nil
		}
		return nil, errNoFocus
	})
}

// findFocus returns what a Concat's four inputs were sliced from, and the row and column that each starts at.
func findFocus(concat message, makers, known map[string]message) (picture string, phases [][2]int) {
	const toTheEnd = 1 << 30
	if concat.text(nodeOp) != "Concat" || attribute(concat, "axis").int(attributeInt) != 1 {
		return "", nil
	}
	for _, value := range concat.texts(nodeInput) {
		phase := [2]int{-1, -1}
		for slices.Contains(phase[:], -1) {
			from := makers[value].texts(nodeInput)
			if makers[value].text(nodeOp) != "Slice" || len(from) != 5 {
				return "", nil
			}
			starts, ends, axes, steps := int64s(known[from[1]]), int64s(known[from[2]]), int64s(known[from[3]]), int64s(known[from[4]])
			if len(axes) == 0 || len(starts) != len(axes) || len(ends) != len(axes) || len(steps) != len(axes) {
				return "", nil
			}
			for i, axis := range axes {
				if axis != 2 && axis != 3 || phase[axis-2] >= 0 || starts[i]&^1 != 0 || ends[i] < toTheEnd || steps[i] != 2 {
					return "", nil
				}
				phase[axis-2] = int(starts[i])
			}
			value = from[0]
		}
		if picture != "" && value != picture || slices.Contains(phases, phase) {
			return "", nil
		}
		picture, phases = value, append(phases, phase)
	}
	return picture, phases
}

// interleave gives each phase's weights their places in one kernel. It returns nil for what is not four phases' weights.
func interleave(weights message, phases [][2]int) message {
	dims, data := weights.ints(tensorDims), slices.Concat(weights.values(tensorRaw)...)
	size := map[int64]int{codeF32: 4, codeF16: 2}[weights.int(tensorType)]
	if len(phases) != 4 || len(dims) != 4 || slices.Min(dims) < 1 || slices.Max(dims) > 1<<12 || dims[1]%4 != 0 ||
		size == 0 || int64(len(data)) != dims[0]*dims[1]*dims[2]*dims[3]*int64(size) {
		return nil
	}
	channels, rows, columns, joined := int(dims[1]/4), int(dims[2]), int(dims[3]), make([]byte, len(data))
	for i := range len(data) / size {
		x, y, channel, phase, filter := i%columns, i/columns%rows, i/columns/rows%channels, phases[i/columns/rows/channels%4], i/columns/rows/channels/4
		copy(joined[(((filter*channels+channel)*2*rows+2*y+phase[0])*2*columns+2*x+phase[1])*size:], data[i*size:][:size])
	}
	return message{
		integer(tensorDims, dims[0]), integer(tensorDims, dims[1]/4), integer(tensorDims, 2*dims[2]), integer(tensorDims, 2*dims[3]),
		integer(tensorType, weights.int(tensorType)), blob(tensorRaw, joined),
	}
}

// used leaves out the slices and stacks that nothing reads any more, which some engines would run all the same.
func used(graph message, nodes []message) (kept []field) {
	read, hasSubgraphs := map[string]bool{}, false
	for _, output := range graph.children(graphOutput) {
		read[output.text(valueName)] = true
	}
	for _, node := range slices.Backward(nodes) {
		op := node.text(nodeOp)
		// A subgraph may read any earlier value.
		hasSubgraphs = hasSubgraphs || op == "If" || op == "Loop" || op == "Scan"
		if hasSubgraphs || op != "Slice" && op != "Concat" || read[node.text(nodeOutput)] {
			kept = append(kept, nested(graphNode, node...))
			for _, name := range node.texts(nodeInput) {
				read[name] = true
			}
		}
	}
	slices.Reverse(kept)
	return kept
}
