package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ErrUnchanged is what [WidenWeights] and [UnsignActivations] return for a model that needs no rewrite.
var ErrUnchanged = errors.New("it needs no rewrite")

var (
	// wideTypes are the codes of f32, i32, i64, f16, f64 and bf16. Weights of any other type are compressed.
	wideTypes = []int64{codeF32, codeI32, codeI64, codeF16, 11, 16}
	// scalingOps are the operators that may stand between a decompressed tensor and the convolution that reads it.
	scalingOps = []string{"Mul", "Div", "Add", "Sub", "Reshape", "Transpose", "Unsqueeze", "Identity", "Cast"}
	// movingOps are the operators whose result is quantised if their input is.
	movingOps = []string{"MaxPool", "Concat", "Split", "Slice", "Resize", "Pad", "Reshape", "Transpose", "Identity"}
)

// WidenWeights rewrites the 1×1 convolutions that have compressed weights and floating-point activations, so that their
// weights are stored as i32. The numbers stay the same, but an engine no longer takes them for compressed. Only
// OpenVINO reads the result, since ONNX allows no zero point for i32.
func WidenWeights(path string) ([]byte, error) {
	// The first pass spares most models a rewrite, which would read all of their external data.
	err := read(path, func(model, _ message) error {
		if len(findDecompressors(model, modelProto)) == 0 {
			return ErrUnchanged
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rewrite(path, func(graph message) (message, error) {
		known := constants(graph)
		pending := findDecompressors(graph, graphProto)
		var nodes []field
		for i, node := range graph.children(graphNode) {
			from := node.texts(nodeInput)
			if output := node.text(nodeOutput); pending[output] && is8Bit(known[from[0]]) {
				for at, name := range from { // the weights and their zero point
					if is8Bit(known[name]) {
						from[at] = fmt.Sprintf("vidinfer/wide%d/%d", i, at)
						nodes = append(nodes, constantNode(from[at], widen(known[name])))
					}
				}
				node = withTexts(node, nodeInput, from)
				delete(pending, output)
			}
			nodes = append(nodes, nested(graphNode, node...))
		}
		if len(pending) > 0 {
			return nil, errors.New("only 8-bit constants of the main graph can be decompressed")
		}
		return graph.replace(graphNode, nodes...), nil
	})
}

func is8Bit(tensor message) bool {
	return tensor.int(tensorType) == codeI8 || tensor.int(tensorType) == codeU8
}

// widen converts an i8 or u8 tensor to i32.
func widen(tensor message) message {
	raw := slices.Concat(tensor.values(tensorRaw)...)
	var values []int32
	for _, value := range typeOf(tensor).Float32s(raw) {
		values = append(values, int32(value))
	}
	for _, value := range tensor.ints(tensorInt32s) {
		values = append(values, int32(value))
	}
	return tensor.replace(tensorName).replace(tensorInt32s).
		replace(tensorRaw, blob(tensorRaw, compute.Cast[byte](values))).
		replace(tensorType, integer(tensorType, codeI32))
}

// dataFlow says where the values of a graph and its subgraphs come from.
type dataFlow struct {
	producers, known map[string]message
}

// findDecompressors returns the outputs of the nodes that decompress weights for the convolutions of [WidenWeights].
func findDecompressors(root message, rootType proto) map[string]bool {
	flow := dataFlow{map[string]message{}, map[string]message{}}
	visit(root, rootType, graphProto, func(graph message) { maps.Copy(flow.known, constants(graph)) })
	var convolutions [][]string
	visit(root, rootType, nodeProto, func(node message) {
		for _, output := range node.texts(nodeOutput) {
			flow.producers[output] = node
		}
		if from := node.texts(nodeInput); node.text(nodeOp) == "Conv" && len(from) > 1 {
			convolutions = append(convolutions, from)
		}
	})
	found := map[string]bool{}
	for _, from := range convolutions {
		if !flow.isQuantised(from[0]) {
			flow.addDecompressors(found, from[1])
		}
	}
	return found
}

// isQuantised reports whether activations have just been 8-bit integers, so that a convolution can run on integers.
func (f dataFlow) isQuantised(value string) bool {
	for range maxDepth { // a damaged graph may have a cycle
		op, from := f.producers[value].text(nodeOp), f.producers[value].texts(nodeInput)
		if op == "DequantizeLinear" {
			return len(from) < 3 || f.known[from[2]] == nil || is8Bit(f.known[from[2]])
		}
		if len(from) == 0 || !slices.Contains(movingOps, op) {
			break
		}
		value = from[0]
	}
	return false
}

// addDecompressors follows a convolution's weights back, and adds the nodes that read a compressed tensor for them.
func (f dataFlow) addDecompressors(found map[string]bool, weights string) {
	values := []string{weights}
	for i := 0; i < min(len(values), maxDepth); i++ {
		op, from := f.producers[values[i]].text(nodeOp), f.producers[values[i]].texts(nodeInput)
		if len(from) == 0 {
			continue
		}
		stored := f.known[from[0]]
		isCompressed := stored != nil && !slices.Contains(wideTypes, stored.int(tensorType))
		if quantiser := f.producers[from[0]]; quantiser.text(nodeOp) == "QuantizeLinear" {
			// An engine quantises constant weights when it loads the model.
			stored = f.known[quantiser.firstText(nodeInput)]
			isCompressed = stored != nil
		}
		dims := stored.ints(tensorDims)
		hasLargerKernel := len(dims) == 4 && (dims[2] > 1 || dims[3] > 1)
		switch {
		case isCompressed && (op == "DequantizeLinear" || op == "Cast"):
			if !hasLargerKernel {
				found[values[i]] = true
			}
		case slices.Contains(scalingOps, op):
			values = append(values, from...)
		}
	}
}
