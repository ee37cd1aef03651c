package convert

import (
	"embed"
	"slices"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// The PTX is limited in registers, because with more of them too few work-groups would fit on a multiprocessor to hide
// the latency of memory.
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

// newProgram describes a variant of the kernel. ptx and compiled name its forms that are compiled ahead of time.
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

// The size in cells of what one work-group makes: a tile in kernels/gpu.cl, and a band of rows in kernels/cpu.cl.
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

// prepare brings the frames and their jobs to the device. A batch takes one launch, unless its frames lie in several
// OpenCL objects or need different variants of the kernel.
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
	groups := [3]int{compute.CeilDiv(u, gpuTileU), compute.CeilDiv(v, gpuTileV), len(tasks)}
	return compute.Grid{Groups: groups, Threads: gpuTileU}
}

// uploadParameters sends the tasks' jobs to the device in one buffer, followed by the tables that the jobs use.
func (c *Converter) uploadParameters(work *compute.Work, tasks []*task) *compute.Buffer {
	jobBytes := len(tasks) * int(unsafe.Sizeof(job{}))
	tables := tablePacker{words: jobBytes / 4, offsets: map[*int32]int32{}}
	for _, t := range tasks {
		for p := range int(t.passes) {
			pass := &t.pass[p]
			pass.xTable = tables.add(t.x[p].first, compute.Cast[int32](t.x[p].weights))
			pass.yTable = tables.add(t.y[p].first, compute.Cast[int32](t.y[p].weights))
			if c.device.Traits().CPU && t.suitsIntegers(p) {
				paired := t.x[p].inPairs()
				pass.pairTable = tables.add(paired.first, compute.Cast[int32](paired.weights))
				pass.pairs = int32(paired.pairs)
			}
		}
	}
	return work.Upload(4*tables.words, func(bytes []byte) {
		for i, t := range tasks {
			compute.Cast[job](bytes)[i] = t.job
		}
		rest := compute.Cast[int32](bytes[jobBytes:])
		for _, part := range tables.parts {
			copy(rest, part)
			rest = rest[len(part):]
		}
	})
}

// tablePacker lays tables out one after another in a launch's parameters. Jobs that use the same table share it.
type tablePacker struct {
	// words is the length of the parameters so far, in 32-bit words.
	words int
	parts [][]int32
	// offsets holds where each table starts. A table is identified by the address of its first element.
	offsets map[*int32]int32
}

// add returns the offset of a table, in words.
func (p *tablePacker) add(first, weights []int32) int32 {
	if offset, ok := p.offsets[&first[0]]; ok {
		return offset
	}
	offset := int32(p.words)
	p.offsets[&first[0]] = offset
	p.parts = append(p.parts, first, weights)
	p.words += len(first) + len(weights)
	return offset
}
