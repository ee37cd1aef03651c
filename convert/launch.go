package convert

import (
	"embed"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// With more registers too few work-groups fit on a multiprocessor to hide memory's latency.
//
//go:generate go run ../internal/ptxgen -registers 72 kernels/convert.ptx sample.cl kernels/job.cl kernels/color.cl kernels/gpu.cl
//go:generate go run ../internal/ptxgen -registers 80 kernels/any.ptx -DANY_SOURCE sample.cl kernels/job.cl kernels/color.cl kernels/gpu.cl

//go:embed kernels
var kernelFiles embed.FS

var programs = map[compute.Variant]*compute.Program{
	compute.Plain:     newProgram("kernels/convert.ptx"),
	compute.AnyBuffer: newProgram("kernels/any.ptx", "-DANY_SOURCE"),
	compute.Images:    newProgram("", "-DANY_SOURCE", "-DIMAGES"),
}

func newProgram(ptx string, macros ...string) *compute.Program {
	return &compute.Program{
		Files: kernelFiles, PTX: ptx,
		GPU: slices.Concat(macros, []string{compute.Samples, "kernels/job.cl", "kernels/color.cl", "kernels/gpu.cl"}),
		CPU: slices.Concat(macros, []string{compute.Samples, "kernels/job.cl", "kernels/vector.cl", "kernels/color.cl", "kernels/cpu.cl"}),
	}
}

// The cells that a work-group makes, as in kernels/gpu.cl and kernels/cpu.cl.
const (
	gpuTileU, gpuTileV = 128, 8
	cpuBandV           = 16
)

// launch is one run of the kernel.
type launch struct {
	compute.Reader
	grid       compute.Grid
	parameters *compute.Buffer
}

// prepare brings frames and jobs to the device. A batch takes one launch, or more where its frames lie in several
// buffers or images.
func (c *Converter) prepare(work *compute.Work, tasks []task) (launches []launch) {
	pictures := make([][]compute.Region, len(tasks))
	for i := range tasks {
		pictures[i] = tasks[i].regions
	}
	sources, readers := work.PlaceAll(pictures)
	for _, reader := range readers {
		var group []*task
		for _, i := range reader.Pictures {
			for p, source := range sources[i] {
				tasks[i].pass[p].from = source
			}
			group = append(group, &tasks[i])
		}
		launches = append(launches, launch{reader, c.grid(group), uploadParameters(work, group)})
	}
	return launches
}

func (c *Converter) launch(work *compute.Work, launches []launch, out *compute.Buffer) {
	for _, l := range launches {
		work.Run(programs[l.Variant], "convert", l.grid, l.parameters, l.Planes[0], l.Planes[1], l.Planes[2], out)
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
