package scan

import (
	"embed"
	"math"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
)

//go:generate go run ../../../../internal/tools/ptxgen kernels/scan.ptx kernels/scan.cl

//go:embed kernels
var kernelFiles embed.FS

var program = &compute.Program{
	Files: kernelFiles,
	GPU:   []string{"kernels/scan.cl"},
	CPU:   []string{"kernels/scan.cl"},
	PTX:   "kernels/scan.ptx",
}

// threads is THREADS in kernels/scan.cl.
const threads = 64

// CanReadOnDevice reports whether [OnDevice] can read outputs of these types and shapes.
func CanReadOnDevice(outputs []modelio.Port) bool {
	for _, port := range outputs {
		isFloat := port.DType == interop.F32 || port.DType == interop.F16
		if !isFloat || modelio.Elements(port.Shape) == 0 {
			return false
		}
	}
	return true
}

// OnDevice scans the first rows of outputs that are on a device, and brings only the candidates to the host, in any
// order. The engine must have finished writing the outputs. They may be left mapped until their release.
func OnDevice(layers []Layer, outputs []*interop.Tensor, rows int, minScore float32) ([]Candidate, error) {
	if outputs[0].Device().IsCPU() {
		return inPlace(layers, outputs, rows, minScore)
	}
	return withKernel(layers, outputs, rows, minScore)
}

// inPlace scans tensors that lie in the host's memory. Scanning in Go is less work than waking a CPU runtime's threads.
func inPlace(layers []Layer, outputs []*interop.Tensor, rows int, minScore float32) ([]Candidate, error) {
	arrays := make([]modelio.Array, len(outputs))
	for i, output := range outputs {
		data, err := output.Map(interop.Read)
		if err != nil {
			return nil, err
		}
		arrays[i] = modelio.Array{DType: output.DType(), Data: data}
	}
	return OnHost(layers, arrays, rows, minScore), nil
}

func withKernel(layers []Layer, outputs []*interop.Tensor, rows int, minScore float32) ([]Candidate, error) {
	const (
		candidateBytes = int(unsafe.Sizeof(Candidate{}))
		counterBytes   = 4
	)
	device := (*compute.Device)(outputs[0].Device())
	module, err := device.Build(program)
	if err != nil {
		return nil, err
	}
	anchors := 0
	for _, l := range layers {
		anchors += int(l.Anchors)
	}
	candidates, err := device.Alloc(rows * anchors * candidateBytes) // every anchor may be a candidate
	if err != nil {
		return nil, err
	}
	defer device.Recycle(candidates)

	work := device.Begin()
	layerBytes := compute.Cast[byte](layers)
	uploaded := work.Upload(len(layerBytes), func(to []byte) { copy(to, layerBytes) })
	counter := work.Scratch(counterBytes)
	work.Do(func(q compute.Queue) error { return q.Clear(counter, counterBytes) })
	buffer := func(v View) *compute.Buffer { return (*compute.Array)(outputs[v.output]).Buffer() }
	for i, l := range layers {
		grid := compute.Grid{Groups: [3]int{compute.CeilDiv(int(l.Anchors), threads), rows, 1}, Threads: threads}
		work.Launch(module, "scan", grid, uploaded, int32(i), int32(math.Float32bits(minScore)),
			buffer(l.Box), buffer(l.Objectness), buffer(l.Scores), buffer(l.Extra), counter, candidates)
	}
	counted, err := work.Fetch(counter, counterBytes)
	if err != nil {
		return nil, err
	}
	count := int(compute.Cast[int32](counted)[0])
	if count == 0 {
		return nil, nil
	}
	found, err := device.BeginDownload().Fetch(candidates, count*candidateBytes)
	return compute.Cast[Candidate](found), err
}
