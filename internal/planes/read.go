package planes

import (
	"cmp"
	"embed"
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

//go:embed read.cl
var kernelFiles embed.FS

var (
	bufferProgram = &compute.Program{Files: kernelFiles, GPU: []string{compute.Samples, "read.cl"}, CPU: []string{compute.Samples, "read.cl"}}
	imageProgram  = &compute.Program{Files: kernelFiles, GPU: append([]string{"-DIMAGES"}, bufferProgram.GPU...), CPU: append([]string{"-DIMAGES"}, bufferProgram.CPU...)}
)

// ErrMismatch is returned by Compare.
var ErrMismatch = errors.New("kernels read other samples than the host")

// Compare fails unless an OpenCL device's kernels see in one frame the samples that the host sees in another. It
// reports whether that proves anything, which a blank picture does not.
func Compare(onDevice, onHost *interop.Frame) (telling bool, err error) {
	if err := cmp.Or(onDevice.Validate(), onHost.Validate()); err != nil {
		return false, err
	}
	if onHost.Fence != nil {
		if err := onHost.Fence.Wait(); err != nil {
			return false, err
		}
	}
	layout := Layout(onHost.Format)
	for index := range layout.Planes() {
		seen, err := read(onDevice, index)
		if err != nil {
			return false, err
		}
		want := Region(&onHost.Surface, index)
		for i, sample := range seen {
			// The bits below a sample's own mean nothing.
			x, y := i%want.Samples, i/want.Samples
			if got, want := int(sample)>>layout.Shift, want.Sample(x, y)>>layout.Shift; got != want {
				return false, fmt.Errorf("%w: %d, not %d, for sample %d of row %d of plane %d", ErrMismatch, got, want, x, y, index)
			}
			telling = telling || sample != seen[x%4]
		}
	}
	return telling, nil
}

func read(frame *interop.Frame, index int) ([]uint16, error) {
	const threads = 64
	region := Region(&frame.Surface, index)
	work, size := region.Memory.Device().Begin(), 2*region.Samples*region.Rows
	Use(work, frame)
	sources, readers := work.PlaceAll([][]compute.Region{{region}})
	source, program, out := compute.Cast[byte](sources[0]), bufferProgram, work.Scratch(size)
	if readers[0].Variant == compute.Images {
		program = imageProgram
	}
	grid := compute.Grid{Groups: [3]int{compute.CeilDiv(region.Samples, threads), region.Rows, 1}, Threads: threads}
	plane := readers[0].Planes[0]
	work.Run(program, "read_samples", grid, work.Upload(len(source), func(to []byte) { copy(to, source) }), plane, plane, plane, out)
	bytes, err := work.Fetch(out, size)
	return compute.Cast[uint16](bytes), err
}
