package planes

import (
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

// Samples holds those of each plane, as a device's kernels have seen them.
type Samples [][]uint16

// Read has an OpenCL device's kernels read a frame.
func Read(frame *interop.Frame) (Samples, error) {
	if err := frame.Validate(); err != nil {
		return nil, err
	}
	seen := make(Samples, Layout(frame.Format).Planes())
	for index := range seen {
		var err error
		if seen[index], err = read(frame, index); err != nil {
			return nil, err
		}
	}
	return seen, nil
}

// Compare fails unless the host sees the same samples in a frame. It reports whether that proves anything, which a blank picture
// does not.
func (s Samples) Compare(onHost *interop.Frame) (telling bool, err error) {
	if err := onHost.Validate(); err != nil {
		return false, err
	}
	if onHost.Fence != nil {
		if err := onHost.Fence.Wait(); err != nil {
			return false, err
		}
	}
	layout := Layout(onHost.Format)
	for index, seen := range s {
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
	region := Region(&frame.Surface, index)
	work := region.Memory.Device().Begin()
	Use(work, frame)
	bytes, err := work.Fetch(Unpack(work, region)[0].Base, 2*region.Samples*region.Rows)
	return compute.Cast[uint16](bytes), err
}

// Unpack copies regions into one buffer of an OpenCL device's, with 16 bits for each sample, for the length of the work.
func Unpack(work *compute.Work, regions ...compute.Region) (places []compute.Placed) {
	const threads = 64
	var size int
	for _, r := range regions {
		places, size = append(places, compute.Placed{Offset: uint64(size), Pitch: 2 * r.Samples, Loose: true}), size+2*r.Samples*r.Rows
	}
	out := work.Scratch(size)
	for i, r := range regions {
		sources, readers := work.PlaceAll([][]compute.Region{{r}})
		source, program, plane := compute.Cast[byte](sources[0]), bufferProgram, readers[0].Planes[0]
		if readers[0].Variant == compute.Images {
			program = imageProgram
		}
		grid := compute.Grid{Groups: [3]int{compute.CeilDiv(r.Samples, threads), r.Rows, 1}, Threads: threads}
		described := work.Upload(len(source), func(to []byte) { copy(to, source) })
		work.Run(program, "read_samples", grid, described, plane, plane, plane, out, int32(places[i].Offset/2))
		places[i].Base = out
	}
	return places
}
