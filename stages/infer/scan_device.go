package infer

import (
	"embed"
	"math"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

//go:generate go run ../../internal/tools/ptxgen kernels/scan.ptx kernels/scan.cl

//go:embed kernels
var kernelFiles embed.FS

var program = &compute.Program{Files: kernelFiles, GPU: []string{"kernels/scan.cl"}, CPU: []string{"kernels/scan.cl"}, PTX: "kernels/scan.ptx"}

// scanThreads is as in kernels/scan.cl.
const scanThreads = 64

// canScan reports whether the kernel reads outputs of those types.
func canScan(outputs []Port) bool {
	return !slices.ContainsFunc(outputs, func(p Port) bool {
		return p.DType != interop.F32 && p.DType != interop.F16 || elements(p.Shape) == 0
	})
}

// scanOnDevice brings only the candidates to the host. The outputs are complete.
func scanOnDevice(layers []layer, outputs []*interop.Tensor, rows int, least float32) ([]candidate, error) {
	const candidateBytes = int(unsafe.Sizeof(candidate{}))
	device := (*compute.Device)(outputs[0].Device())
	module, err := device.Build(program)
	if err != nil {
		return nil, err
	}
	scans, anchors := make([]scan, len(layers)), 0
	for i, l := range layers {
		scans[i], anchors = l.scan, anchors+int(l.anchors)
	}
	room, err := device.Alloc(rows * anchors * candidateBytes)
	if err != nil {
		return nil, err
	}
	defer device.Recycle(room)

	work, parameters := device.Begin(), compute.Cast[byte](scans)
	uploaded, counter := work.Upload(len(parameters), func(to []byte) { copy(to, parameters) }), work.Scratch(4)
	work.Do(func(q compute.Queue) error { return q.Clear(counter, 4) })
	buffer := func(v view) *compute.Buffer { return (*compute.Array)(outputs[v.output]).Buffer() }
	for i, s := range scans {
		grid := compute.Grid{Groups: [3]int{compute.CeilDiv(int(s.anchors), scanThreads), rows, 1}, Threads: scanThreads}
		work.Launch(module, "scan", grid, uploaded, int32(i), int32(math.Float32bits(least)),
			buffer(s.box), buffer(s.object), buffer(s.scores), buffer(s.extra), counter, room)
	}
	count, err := work.Fetch(counter, 4)
	if err != nil || compute.Cast[int32](count)[0] == 0 {
		return nil, err
	}
	found, err := device.BeginDownload().Fetch(room, int(compute.Cast[int32](count)[0])*candidateBytes)
	return compute.Cast[candidate](found), err
}
