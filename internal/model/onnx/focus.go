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
	// Every model comes here, and a rewrite would read all of a model's external data.
	if err := read(path, checkForStackedSlices); err != nil {
		return nil, err
	}
	return rewrite(path, func(graph message) (message, error) {
		const weightsName = "vidinfer/focus"
		known := constants(graph)
		nodes := graph.children(graphNode)
		producers := producersOf(nodes)
		for i, conv := range nodes {
			from := conv.texts(nodeInput)
			if conv.text(nodeOp) != "Conv" || len(from) < 2 {
				continue
			}
			picture, phases := findFocus(producers[from[0]], producers, known)
			weights := interleave(known[from[1]], phases)
			pads := attribute(conv, "pads").ints(attributeInts)
			if weights == nil || len(pads) != 4 || !isPlainConv(conv) {
				continue
			}
			from[0], from[1] = picture, weightsName
			nodes[i] = withTexts(conv, nodeInput, from).replace(nodeAttribute,
				intsAttribute("strides", 2, 2),
				intsAttribute("pads", 2*pads[0], 2*pads[1], 2*pads[2], 2*pads[3]),
				intsAttribute("kernel_shape", weights.ints(tensorDims)[2:]...),
			)
			folded := append([]field{constantNode(weightsName, weights)}, withoutUnusedSlices(graph, nodes)...)
			return graph.replace(graphNode, folded...), nil
		}
		return nil, errNoFocus
	})
}

// checkForStackedSlices returns errNoFocus unless a convolution reads four slices, as that of a focus layer does.
func checkForStackedSlices(_, graph message) error {
	nodes := graph.children(graphNode)
	producers := producersOf(nodes)
	isNoSlice := func(value string) bool { return producers[value].text(nodeOp) != "Slice" }
	for _, conv := range nodes {
		from := conv.texts(nodeInput)
		if conv.text(nodeOp) != "Conv" || len(from) == 0 {
			continue
		}
		stacked := producers[from[0]].texts(nodeInput)
		if len(stacked) == 4 && !slices.ContainsFunc(stacked, isNoSlice) {
			return nil
		}
	}
	return errNoFocus
}

// isPlainConv reports whether a convolution has one group, and strides and dilations of 1.
func isPlainConv(conv message) bool {
	strides := attribute(conv, "strides").ints(attributeInts)
	dilations := attribute(conv, "dilations").ints(attributeInts)
	hasOtherStep := slices.ContainsFunc(slices.Concat(strides, dilations), func(step int64) bool { return step != 1 })
	return !hasOtherStep && attribute(conv, "group").int(attributeInt) <= 1
}

// phase is the row and the column, each 0 or 1, at which a slice of every other pixel starts.
type phase [2]int

// findFocus returns the name of the picture that a Concat's inputs were sliced from, and each input's phase. phases is
// nil unless the Concat stacks different phases of one picture along the channel axis.
func findFocus(concat message, producers, known map[string]message) (picture string, phases []phase) {
	if concat.text(nodeOp) != "Concat" || attribute(concat, "axis").int(attributeInt) != 1 {
		return "", nil
	}
	for _, value := range concat.texts(nodeInput) {
		source, start, ok := traceSlices(value, producers, known)
		isOtherPicture := picture != "" && source != picture
		if !ok || isOtherPicture || slices.Contains(phases, start) {
			return "", nil
		}
		picture = source
		phases = append(phases, start)
	}
	return picture, phases
}

// traceSlices follows a value back through the one or two Slice nodes that take every other row and column of source.
func traceSlices(value string, producers, known map[string]message) (source string, start phase, ok bool) {
	const (
		rowAxis, columnAxis = 2, 3
		// An exporter writes a huge end for a slice that runs to the end of its axis.
		minOpenEnd = 1 << 30
		unknown    = -1
	)
	start = phase{unknown, unknown}
	for slices.Contains(start[:], unknown) {
		slice := producers[value]
		from := slice.texts(nodeInput)
		if slice.text(nodeOp) != "Slice" || len(from) != 5 {
			return "", start, false
		}
		starts, ends := int64s(known[from[1]]), int64s(known[from[2]])
		axes, steps := int64s(known[from[3]]), int64s(known[from[4]])
		if len(axes) == 0 || len(starts) != len(axes) || len(ends) != len(axes) || len(steps) != len(axes) {
			return "", start, false
		}
		for i, axis := range axes {
			isNewAxis := (axis == rowAxis || axis == columnAxis) && start[axis-rowAxis] == unknown
			takesEveryOther := (starts[i] == 0 || starts[i] == 1) && ends[i] >= minOpenEnd && steps[i] == 2
			if !isNewAxis || !takesEveryOther {
				return "", start, false
			}
			start[axis-rowAxis] = int(starts[i])
		}
		value = from[0]
	}
	return value, start, true
}

// interleave turns weights of shape [filter, 4×channel, row, column] into weights of shape [filter, channel, 2×row,
// 2×column], in which each phase's weights stand where that phase's pixels are. It returns nil unless there are four
// phases, and the weights are f32 or f16 of such a shape.
func interleave(weights message, phases []phase) message {
	const maxLength = 1 << 12 // which keeps the product of the four lengths from overflowing
	dims := weights.ints(tensorDims)
	if len(phases) != 4 || len(dims) != 4 || slices.Min(dims) < 1 || slices.Max(dims) > maxLength || dims[1]%4 != 0 {
		return nil
	}
	var elementSize int
	switch weights.int(tensorType) {
	case codeF32:
		elementSize = 4
	case codeF16:
		elementSize = 2
	default:
		return nil
	}
	filters, channels, rows, columns := int(dims[0]), int(dims[1]/4), int(dims[2]), int(dims[3])
	data := slices.Concat(weights.values(tensorRaw)...)
	if len(data) != filters*4*channels*rows*columns*elementSize {
		return nil
	}

	joined := make([]byte, len(data))
	for filter := range filters {
		for _, start := range phases {
			for channel := range channels {
				for i := range rows * columns {
					y, x := 2*(i/columns)+start[0], 2*(i%columns)+start[1]
					to := ((filter*channels+channel)*2*rows+y)*2*columns + x
					copy(joined[to*elementSize:], data[:elementSize])
					data = data[elementSize:]
				}
			}
		}
	}
	return message{
		integer(tensorDims, dims[0]), integer(tensorDims, dims[1]/4),
		integer(tensorDims, 2*dims[2]), integer(tensorDims, 2*dims[3]),
		integer(tensorType, weights.int(tensorType)), blob(tensorRaw, joined),
	}
}

// withoutUnusedSlices leaves out the Slice and Concat nodes that nothing reads any more. Some engines would run those
// nodes all the same.
func withoutUnusedSlices(graph message, nodes []message) (kept []field) {
	isRead := map[string]bool{}
	for _, output := range graph.children(graphOutput) {
		isRead[output.text(valueName)] = true
	}
	// A subgraph may read any earlier value, so every node before a subgraph is kept.
	isBeforeSubgraph := false
	for _, node := range slices.Backward(nodes) {
		op := node.text(nodeOp)
		if op == "If" || op == "Loop" || op == "Scan" {
			isBeforeSubgraph = true
		}
		isUnused := (op == "Slice" || op == "Concat") && !isRead[node.text(nodeOutput)]
		if isUnused && !isBeforeSubgraph {
			continue
		}
		kept = append(kept, nested(graphNode, node...))
		for _, name := range node.texts(nodeInput) {
			isRead[name] = true
		}
	}
	slices.Reverse(kept)
	return kept
}
