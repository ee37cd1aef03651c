package scan

import (
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
)

// Outputs are the outputs of one run of a model, on the host or on a device. They serve one goroutine.
type Outputs struct {
	// Either arrays or tensors is set.
	arrays  []modelio.Array
	tensors []*interop.Tensor
	// floats holds the elements of each array that has been read so far.
	floats [][]float32
}

// OnHost returns outputs that are on the host.
func OnHost(arrays []modelio.Array) *Outputs {
	return &Outputs{arrays: arrays, floats: make([][]float32, len(arrays))}
}

// OnDevice returns outputs that are on a device. The engine must have finished writing the tensors. They may be left
// mapped until their release.
func OnDevice(tensors []*interop.Tensor) (*Outputs, error) {
	if !tensors[0].Device().IsCPU() {
		return &Outputs{tensors: tensors}, nil
	}
	// These tensors lie in the host's memory. Reading them in Go is less work than waking a CPU runtime's threads.
	arrays := make([]modelio.Array, len(tensors))
	for i, tensor := range tensors {
		data, err := tensor.Map(interop.Read)
		if err != nil {
			return nil, err
		}
		arrays[i] = modelio.Array{DType: tensor.DType(), Data: data}
	}
	return OnHost(arrays), nil
}

// Scan returns the candidates of a batch's first rows, in any order.
func (o *Outputs) Scan(layers []Layer, rows int, minScore float32) ([]Candidate, error) {
	if o.tensors != nil {
		return o.scanWithKernel(layers, rows, minScore)
	}
	return o.scanOnHost(layers, rows, minScore), nil
}

// values returns the elements of a view's whole output, which must be on the host.
func (o *Outputs) values(v View) []float32 {
	if o.floats[v.output] == nil {
		o.floats[v.output] = o.arrays[v.output].Floats()
	}
	return o.floats[v.output]
}
