package testmodel

import "math/rand/v2"

// More of ONNX's codes for element types.
const (
	I8   = 3
	I32  = 6
	Bool = 9
)

// Echo adds an input, and an output that gives the input's values back as f32. The output's name ends in "_given".
func (g *Graph) Echo(name string, dtype int, shape ...int) *Graph {
	g.AddInput(name, dtype, shape...)
	return g.Output(name+"_given", g.Op("Cast", name, Int("to", F32)), F32, shape...)
}

// Compressed returns a model of 1×1 convolutions on floats, whose weights are stored as I8 or U8.
func Compressed(layers, dtype int) *Graph {
	const width = 32
	random := rand.NewChaCha8([32]byte{})
	zeroPoint := byte(0)
	if dtype == U8 {
		zeroPoint = 128
	}
	g := New(F32, 1, 3, 16, 16)
	value, channels := Input, 3
	for range layers {
		stored := make([]byte, width*channels)
		_, _ = random.Read(stored) // Read never fails
		weights := g.Op("DequantizeLinear",
			g.constant(dtype, stored, []int{width, channels, 1, 1}),
			g.Floats([]float32{0.004}), g.constant(dtype, []byte{zeroPoint}, nil))
		sum := g.Op("Conv", value, weights)
		value, channels = g.Op("Mul", sum, g.Op("Sigmoid", sum)), width
	}
	return g.Output("y", value, F32, 1, width, 16, 16)
}

// SignedActivations returns a convolution whose weights and activations are both quantised to I8.
func SignedActivations() *Graph {
	g := New(F32, 1, 3, 16, 16)
	scale, zeroPoint := g.Floats([]float32{1.0 / 255}), g.constant(I8, []byte{0x80}, nil)
	activations := g.Op("DequantizeLinear", g.Op("QuantizeLinear", Input, scale, zeroPoint), scale, zeroPoint)
	stored := make([]byte, 16*3*3*3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(stored) // Read never fails
	weights := g.Op("DequantizeLinear",
		g.constant(I8, stored, []int{16, 3, 3, 3}), g.Floats([]float32{0.004}), g.constant(I8, []byte{0}, nil))
	return g.Output("y", g.Op("Conv", activations, weights, Ints("pads", 1, 1, 1, 1)), F32, 1, 16, 16, 16)
}
