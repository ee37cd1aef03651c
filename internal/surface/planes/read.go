package planes

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// ErrMismatch is returned by Compare.
var ErrMismatch = errors.New("kernels read other samples than the host")

// Samples holds the samples of each plane of a frame, as a device's kernels read them.
type Samples [][]uint16

// Read returns the samples that kernels see in a frame. The frame must lie on an OpenCL device.
func Read(frame *interop.Frame) (Samples, error) {
	if err := frame.Validate(); err != nil {
		return nil, err
	}
	seen := make(Samples, Layout(frame.Format).Planes())
	for index := range seen {
		samples, err := readPlane(frame, index)
		if err != nil {
			return nil, err
		}
		seen[index] = samples
	}
	return seen, nil
}

func readPlane(frame *interop.Frame, index int) ([]uint16, error) {
	region := Region(&frame.Surface, index)
	work := region.Memory.Device().Begin()
	Use(work, frame)
	unpacked := work.Unpack(region)[0]
	bytes, err := work.Fetch(unpacked.Base, unpacked.Pitch*region.Rows)
	return compute.Cast[uint16](bytes), err
}

// Compare returns an error unless a frame in host memory has the same samples. It also reports whether the match is
// conclusive. A picture of one flat colour is not, because it reads the same in any tiling.
func (s Samples) Compare(onHost *interop.Frame) (conclusive bool, err error) {
	// In every format, a flat colour repeats after this many samples.
	const flatPeriod = 4
	if err := onHost.Validate(); err != nil {
		return false, err
	}
	if onHost.Fence != nil {
		if err := onHost.Fence.Wait(); err != nil {
			return false, err
		}
	}
	// The bits below a sample's value mean nothing, and are shifted out.
	shift := Layout(onHost.Format).Shift
	for index, seen := range s {
		region := Region(&onHost.Surface, index)
		for i, sample := range seen {
			x, y := i%region.Samples, i/region.Samples
			got, want := int(sample)>>shift, region.Sample(x, y)>>shift
			if got != want {
				return false, fmt.Errorf("%w: %d, not %d, for sample %d of row %d of plane %d", ErrMismatch, got, want, x, y, index)
			}
			if sample != seen[x%flatPeriod] {
				conclusive = true
			}
		}
	}
	return conclusive, nil
}
