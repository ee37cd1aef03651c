package modelfile

import "slices"

var (
	widePrecisions = []string{"FP64", "FP32", "FP16", "BF16", "I64", "I32"}
	// decompressingLayers are the types of layer that stand between compressed weights and their convolution.
	decompressingLayers = []string{"Convert", "Subtract", "Add", "Multiply", "Divide", "Reshape", "Transpose"}
)

// HasCompressedConvolutions reports whether an IR model has 1×1 convolutions with compressed weights, such as i8, and
// does not quantise its activations.
func HasCompressedConvolutions(file string) (bool, error) {
	ir, err := parseIR(file)
	if err != nil {
		return false, err
	}
	layers := map[int]irLayer{}
	for _, layer := range ir.Layers {
		if layer.Type == "FakeQuantize" {
			return false, nil
		}
		layers[layer.ID] = layer
	}
	const weightsPort = 1
	sources := map[int][]int{}
	var pending []int
	for _, edge := range ir.Edges {
		sources[edge.To] = append(sources[edge.To], edge.From)
		if layers[edge.To].Type != "Convolution" || edge.ToPort != weightsPort {
			continue
		}
		shape := layers[edge.From].port(edge.FromPort).Shape
		if len(shape) > 2 && slices.Max(shape[2:]) == 1 {
			pending = append(pending, edge.From)
		}
	}
	for i := 0; i < len(pending); i++ {
		layer := layers[pending[i]]
		if layer.Type == "Const" && len(layer.Outputs) > 0 && !slices.Contains(widePrecisions, layer.Outputs[0].Precision) {
			return true, nil
		}
		if slices.Contains(decompressingLayers, layer.Type) {
			pending = append(pending, sources[layer.ID]...)
			delete(sources, layer.ID) // a damaged graph may have a cycle
		}
	}
	return false, nil
}
