package scan

import (
	"embed"
	"math"
	"slices"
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

// CanReadOnDevice reports whether [OnDevice] can take outputs of these types and shapes.
func CanReadOnDevice(outputs []modelio.Port) bool {
	for _, port := range outputs {
		isFloat := port.DType == interop.F32 || port.DType == interop.F16
		if !isFloat || modelio.Elements(port.Shape) == 0 {
			return false
		}
	}
	return true
}

// scanWithKernel brings only the candidates to the host, in any order.
func (o *Outputs) scanWithKernel(layers []Layer, rows int, minScore float32) ([]Candidate, error) {
	anchors := 0
	for _, l := range layers {
		anchors += int(l.Anchors)
	}
	// One candidate for each anchor is too few only with EveryClass, and a very low threshold.
	found, count, err := o.scanInto(rows*anchors, layers, rows, minScore)
	if err == nil && count > len(found) {
		found, _, err = o.scanInto(count, layers, rows, minScore)
	}
	return found, err
}

// scanInto returns the number of candidates. It also returns the candidates, unless they are more than the capacity.
func (o *Outputs) scanInto(capacity int, layers []Layer, rows int, minScore float32) ([]Candidate, int, error) {
	const (
		candidateBytes = int(unsafe.Sizeof(Candidate{}))
		counterBytes   = 4
	)
	device := o.device()
	candidates, err := device.Alloc(capacity * candidateBytes)
	if err != nil {
		return nil, 0, err
	}
	defer device.Recycle(candidates)

	work := device.Begin()
	uploaded := upload(work, layers)
	counter := work.Scratch(counterBytes)
	work.Do(func(q compute.Queue) error { return q.Clear(counter, counterBytes) })
	for i, l := range layers {
		grid := compute.Grid{Groups: [3]int{compute.CeilDiv(int(l.Anchors), threads), rows, 1}, Threads: threads}
		work.Run(program, "scan", grid, uploaded, int32(i), int32(math.Float32bits(minScore)), int32(capacity),
			o.buffer(l.Box), o.buffer(l.Objectness), o.buffer(l.Scores), o.buffer(l.Extra), counter, candidates)
	}
	counted, err := work.Fetch(counter, counterBytes)
	if err != nil {
		return nil, 0, err
	}
	count := int(compute.Cast[int32](counted)[0])
	if count == 0 || count > capacity {
		return nil, count, nil
	}
	found, err := device.BeginDownload().Fetch(candidates, count*candidateBytes)
	return compute.Cast[Candidate](found), count, err
}

// gatherWithKernel makes one launch for all the windows, and waits once.
func (o *Outputs) gatherWithKernel(source Source, windows []Window, total int) ([]float32, error) {
	const (
		floatBytes = 4
		// maxGroups is GROUPS in kernels/scan.cl.
		maxGroups = 16
	)
	largest := 0
	for _, w := range windows {
		largest = max(largest, w.count())
	}
	groups := min(compute.CeilDiv(largest, threads), maxGroups)

	work := o.device().Begin()
	// The source and the windows share one upload.
	job := upload(work, slices.Concat(compute.Cast[byte]([]Source{source}), compute.Cast[byte](windows)))
	values := work.Scratch(total * floatBytes)
	work.Run(program, "gather", compute.Grid{Groups: [3]int{len(windows), groups, 1}, Threads: threads},
		job, o.buffer(source.Values), o.buffer(source.Prototypes), values)
	gathered, err := work.Fetch(values, total*floatBytes)
	return compute.Cast[float32](gathered), err
}

func (o *Outputs) device() *compute.Device { return (*compute.Device)(o.tensors[0].Device()) }

func (o *Outputs) buffer(v View) *compute.Buffer {
	return (*compute.Array)(o.tensors[v.output]).Buffer()
}

func upload[T any](work *compute.Work, items []T) *compute.Buffer {
	bytes := compute.Cast[byte](items)
	return work.Upload(len(bytes), func(to []byte) { copy(to, bytes) })
}
