package convert

import (
	"embed"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

//go:generate go run ../internal/ptxgen kernels/convert.ptx kernels/job.cl kernels/color.cl kernels/gpu.cl

//go:embed kernels
var kernelFiles embed.FS

var program = &compute.Program{
	Files: kernelFiles,
	GPU:   []string{"kernels/job.cl", "kernels/color.cl", "kernels/gpu.cl"},
	CPU:   []string{"kernels/job.cl", "kernels/vector.cl", "kernels/color.cl", "kernels/cpu.cl"},
	PTX:   "kernels/convert.ptx",
}

// The cells that a work-group makes, as in kernels/gpu.cl and kernels/cpu.cl.
const (
	gpuTileU, gpuTileV = 128, 8
	cpuBandV           = 16
)

// launch is one run of the kernel.
type launch struct {
	grid             compute.Grid
	parameters, base *compute.Buffer
}

// prepare brings frames and jobs to the device. A batch takes one launch, or one for each buffer where its frames
// arrive in several.
func (c *Converter) prepare(work *compute.Work, tasks []task) (launches []launch) {
	var regions []compute.Region
	for i := range tasks {
		regions = append(regions, tasks[i].regions...)
	}
	places := work.Place(regions)
	byBase := map[*compute.Buffer][]*task{}
	for i := range tasks {
		t := &tasks[i]
		for p, place := range places[:t.passes] {
			t.pass[p].origin, t.pass[p].pitch = place.Offset, int32(place.Pitch)
		}
		byBase[places[0].Base] = append(byBase[places[0].Base], t)
		places = places[t.passes:]
	}
	for base, group := range byBase {
		launches = append(launches, launch{c.grid(group), uploadParameters(work, group), base})
	}
	return launches
}

func (c *Converter) launch(work *compute.Work, launches []launch, out *compute.Buffer) {
	for _, l := range launches {
		work.Launch(c.module, "convert", l.grid, l.parameters, l.base, out)
	}
}

func (c *Converter) grid(tasks []*task) compute.Grid {
	var u, v int
	for _, t := range tasks {
		u, v = max(u, int(t.gridU)), max(v, int(t.gridV))
	}
	if c.device.Traits().CPU {
		return compute.Grid{Groups: [3]int{1, compute.CeilDiv(v, cpuBandV), len(tasks)}, Threads: 1}
	}
	return compute.Grid{Groups: [3]int{compute.CeilDiv(u, gpuTileU), compute.CeilDiv(v, gpuTileV), len(tasks)}, Threads: gpuTileU}
}

// uploadParameters sends the jobs, followed by each table that they use.
func uploadParameters(work *compute.Work, tasks []*task) *compute.Buffer {
	words := int32(len(tasks) * int(unsafe.Sizeof(job{})) / 4)
	placed := map[*table]int32{}
	place := func(t *table) int32 {
		if _, done := placed[t]; !done {
			placed[t] = words
			words += int32(len(t.first) + len(t.weights))
		}
		return placed[t]
	}
	for _, t := range tasks {
		for p := range t.passes {
			t.pass[p].xTable, t.pass[p].yTable = place(t.x[p]), place(t.y[p])
		}
	}
	return work.Upload(4*int(words), func(bytes []byte) {
		for i, t := range tasks {
			compute.Cast[job](bytes)[i] = t.job
		}
		for t, at := range placed {
			copy(compute.Cast[int32](bytes)[at:], t.first)
			copy(compute.Cast[float32](bytes)[int(at)+len(t.first):], t.weights)
		}
	})
}
