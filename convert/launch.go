package convert

import (
	"embed"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// With more registers too few work-groups fit on a multiprocessor to hide memory's latency.
//
//go:generate go run ../internal/tools/ptxgen -registers 72 kernels/convert.ptx sample.cl kernels/job.cl kernels/color.cl kernels/gpu.cl
//go:generate go run ../internal/tools/ptxgen -registers 80 kernels/any.ptx -DANY_SOURCE sample.cl kernels/job.cl kernels/color.cl kernels/gpu.cl
//go:generate go run ../internal/tools/cpugen convert sample.cl kernels/job.cl kernels/vector.cl kernels/color.cl kernels/band.cl kernels/unpack.cl kernels/rows.cl kernels/columns.cl kernels/integer.cl kernels/store.cl kernels/cpu.cl
//go:generate go run ../internal/tools/cpugen convert_any -DANY_SOURCE sample.cl kernels/job.cl kernels/vector.cl kernels/color.cl kernels/band.cl kernels/unpack.cl kernels/rows.cl kernels/columns.cl kernels/integer.cl kernels/store.cl kernels/cpu.cl

//go:embed kernels
var kernelFiles embed.FS

var programs = map[compute.Variant]*compute.Program{
	compute.Plain:     newProgram("kernels/convert.ptx", "convert"),
	compute.AnyBuffer: newProgram("kernels/any.ptx", "convert_any", "-DANY_SOURCE"),
	compute.Images:    newProgram("", "", "-DANY_SOURCE", "-DIMAGES"),
}

func newProgram(ptx, compiled string, macros ...string) *compute.Program {
	return &compute.Program{
		Files: kernelFiles, PTX: ptx, Compiled: compiled,
		GPU: slices.Concat(macros, []string{compute.Samples, "kernels/job.cl", "kernels/color.cl", "kernels/gpu.cl"}),
		CPU: slices.Concat(macros, []string{
			compute.Samples, "kernels/job.cl", "kernels/vector.cl", "kernels/color.cl", "kernels/band.cl", "kernels/unpack.cl",
			"kernels/rows.cl", "kernels/columns.cl", "kernels/integer.cl", "kernels/store.cl", "kernels/cpu.cl",
		}),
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
		launches = append(launches, launch{reader, c.grid(group), c.uploadParameters(work, group)})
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
func (c *Converter) uploadParameters(work *compute.Work, tasks []*task) *compute.Buffer {
	words := len(tasks) * int(unsafe.Sizeof(job{})) / 4
	var tables [][]int32
	placed := map[*int32]int32{}
	place := func(first, weights []int32) int32 {
		if _, done := placed[&first[0]]; !done {
			placed[&first[0]] = int32(words)
			tables = append(tables, first, weights)
			words += len(first) + len(weights)
		}
		return placed[&first[0]]
	}
	for _, t := range tasks {
		for p := range int(t.passes) {
			pass := &t.pass[p]
			pass.xTable = place(t.x[p].first, compute.Cast[int32](t.x[p].weights))
			pass.yTable = place(t.y[p].first, compute.Cast[int32](t.y[p].weights))
			if !c.device.Traits().CPU {
				continue
			}
			if table := t.pairsFor(p); table != nil {
				pass.pairTable, pass.pairs = place(table.first, compute.Cast[int32](table.weights)), int32(table.pairs)
			}
		}
	}
	return work.Upload(4*words, func(bytes []byte) {
		for i, t := range tasks {
			compute.Cast[job](bytes)[i] = t.job
		}
		rest := compute.Cast[int32](bytes[len(tasks)*int(unsafe.Sizeof(job{})):])
		for _, table := range tables {
			rest = rest[copy(rest, table):]
		}
	})
}
