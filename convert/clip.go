package convert

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Clip is the tensor of one clip, which is filled in any order. A long clip's frames therefore need not all be in
// memory at once.
type Clip struct {
	// Tensor has no batch axis: it is [T, C, H, W], [T, H, W, C], [C, T, H, W] or [patches, elements]. The caller must
	// release it.
	Tensor *interop.Tensor
	// Spec is resolved, and has the clip's length.
	Spec Spec

	converter *Converter
}

// NewClip returns a clip with room for length frames. A spec without a size takes it from the frame, which is not put
// into the clip. Elements are undefined until their frames are put.
func (c *Converter) NewClip(spec Spec, length int, like *interop.Frame) (*Clip, error) {
	if length < 1 || length > MaxBatch {
		return nil, fmt.Errorf("a clip of %d frames: want 1 to %d", length, MaxBatch)
	}
	if err := checkFrame(like); err != nil {
		return nil, err
	}
	spec.ClipLength = length
	spec = spec.Resolve(like)
	if err := spec.checkTensor(length); err != nil {
		return nil, err
	}
	tensor, err := (*interop.Device)(c.device).NewTensor(spec.DType, spec.ClipShape()...)
	if err != nil {
		return nil, err
	}
	return &Clip{Tensor: tensor, Spec: spec, converter: c}, nil
}

// ClipShape returns the shape of one clip, without a batch axis. The spec must have a size and a ClipLength.
func (s Spec) ClipShape() []int {
	if s.HasPatches() {
		return s.Shape(1)
	}
	return s.Shape(1)[1:]
}

// Put converts frames into the clip, from a place in it on. Like [Converter.Convert], it returns once the work is
// queued, and retains the frames at most until the tensor has been waited for.
func (c *Clip) Put(place int, frames ...*interop.Frame) error {
	if place < 0 || place+len(frames) > c.Spec.ClipLength {
		return fmt.Errorf("%d frames from place %d do not fit in a clip of %d", len(frames), place, c.Spec.ClipLength)
	}
	if err := checkBatch(frames, 1); err != nil {
		return err
	}
	if err := c.Spec.checkPlacements(frames); err != nil {
		return err
	}
	array, work := (*compute.Array)(c.Tensor), c.converter.device.Begin()
	return work.SubmitOn([]*compute.Array{array}, func(buffers map[*compute.Array]*compute.Buffer) {
		c.converter.enqueue(work, c.Spec, frames, place, buffers[array])
	})
}
