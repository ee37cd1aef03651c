package job

import (
	"context"
	"image"
	"sync"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Specs gives each frame its spec. Where the spec has no size, every frame of an input gets the size of that input's
// first frame. Specs is safe for concurrent use.
type Specs struct {
	spec convert.Spec
	// firstSizes maps an input to an image.Point.
	firstSizes sync.Map
}

// NewSpecs returns the specs, and the stream that the frames must then be read from.
func NewSpecs(spec convert.Spec, frames Frames) (*Specs, Frames) {
	s := &Specs{spec: spec.Resolve(nil)}
	if spec.Width > 0 {
		return s, frames
	}
	return s, pipeline.Filter(frames, func(_ context.Context, frame *interop.Frame) (bool, error) {
		if _, isKnown := s.firstSizes.Load(frame.Input); !isKnown {
			s.firstSizes.Store(frame.Input, s.ownSize(frame))
		}
		return true, nil
	})
}

// Of returns a frame's resolved spec.
func (s *Specs) Of(frame *interop.Frame) convert.Spec {
	spec := s.spec
	if spec.Width == 0 {
		size := s.sizeOf(frame)
		spec.Width, spec.Height = size.X, size.Y
	}
	return spec
}

func (s *Specs) sizeOf(frame *interop.Frame) image.Point {
	if size, isKnown := s.firstSizes.Load(frame.Input); isKnown {
		return size.(image.Point)
	}
	return s.ownSize(frame)
}

func (s *Specs) ownSize(frame *interop.Frame) image.Point {
	spec := s.spec.Resolve(frame)
	return image.Pt(spec.Width, spec.Height)
}

// Fits reports whether a frame's row has the size of a batch's rows.
func (s *Specs) Fits(batch FrameBatch, frame *interop.Frame) bool {
	return s.spec.Width > 0 || s.sizeOf(batch[0]) == s.sizeOf(frame)
}

// EndInput forgets an input.
func (s *Specs) EndInput(input int) { s.firstSizes.Delete(input) }
