package infer

import (
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

// batch holds the pictures or clips that share one input tensor. A picture counts as a clip of one frame.
type batch struct {
	// spec always has a size.
	spec  convert.Spec
	clips [][]*interop.Frame
}

func (b batch) size() image.Point { return image.Pt(b.spec.Width, b.spec.Height) }

// geometries says where each clip's picture lies in the tensor.
func (b batch) geometries() []convert.Geometry {
	geometries := make([]convert.Geometry, len(b.clips))
	for i, clip := range b.clips {
		geometries[i] = b.spec.Geometry(clip[0])
	}
	return geometries
}

// clipLength returns the number of frames that make one result.
func (r *Runner) clipLength() int { return max(r.preprocessing.ClipLength, 1) }

// split groups frames into batches, in order. A batch ends when it is full, or when the next clip needs another size.
func (r *Runner) split(frames []*interop.Frame) (batches []batch, err error) {
	switch {
	case r.loaded.session == nil:
		return nil, errors.New("the runner is closed")
	case len(frames)%r.clipLength() != 0:
		return nil, fmt.Errorf("%d frames are not whole clips of %d", len(frames), r.clipLength())
	case slices.Contains(frames, nil):
		return nil, errors.New("a frame is nil")
	}
	var current *batch
	for clip := range slices.Chunk(frames, r.clipLength()) {
		next := batch{spec: r.preprocessing.SpecFor(clip[0])}
		if current == nil || len(current.clips) == r.loaded.batch || current.size() != next.size() {
			batches = append(batches, next)
			current = &batches[len(batches)-1]
		}
		current.clips = append(current.clips, clip)
	}
	return batches, nil
}

// convert makes a batch's tensor. Where the engine needs a whole batch, the last clip is repeated to fill it.
func (r *Runner) convert(b batch) (*interop.Tensor, error) {
	frames := slices.Concat(b.clips...)
	if r.loaded.needsWholeBatch {
		last := b.clips[len(b.clips)-1]
		frames = append(frames, slices.Repeat(last, r.loaded.batch-len(b.clips))...)
	}
	return r.converter.Convert(b.spec, frames...)
}

// input returns the tensor that the engine gets for a batch: the converted frames, after the config's Transform.
func (r *Runner) input(b batch) (*interop.Tensor, error) {
	converted, err := r.convert(b)
	if err != nil || r.transform == nil {
		return converted, err
	}
	defer converted.Release()
	transformed, err := r.transform(converted, b.spec.Resolve(nil))
	if err != nil {
		return nil, fmt.Errorf("the transform failed: %w", err)
	}
	if transformed == nil {
		return nil, errors.New("the transform returned no tensor")
	}
	if err := checkTransformed(transformed, converted); err != nil {
		transformed.Release()
		return nil, err
	}
	return transformed, nil
}

// checkTransformed returns an error unless a transform's result can take the place of its input.
func checkTransformed(result, input *interop.Tensor) error {
	if result.Device() != input.Device() {
		return fmt.Errorf("the transform returned a tensor on another device (%s): want it on its input's Device()",
			result.Device().Name())
	}
	if result.DType() != input.DType() || !slices.Equal(result.Shape(), input.Shape()) {
		return fmt.Errorf("the transform returned a tensor of %s %v: want %s %v, like its input",
			result.DType(), result.Shape(), input.DType(), input.Shape())
	}
	return nil
}
