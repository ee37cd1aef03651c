package decode

import (
	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/interop"
)

// surface holds a picture's samples.
type surface interface {
	// attach gives a frame the planes. The frame then owns the surface, also after a failure.
	attach(frame *interop.Frame, repacker *Repacker) (Import, error)
	// reserve grows the pool that the surface is from by so many.
	reserve(surfaces int)
	release()
}

// codecSurface is a frame of FFmpeg's. backend is nil unless it is on a GPU.
type codecSurface struct {
	frame   *astiav.Frame
	backend Backend
}

func (s codecSurface) attach(frame *interop.Frame, repacker *Repacker) (Import, error) {
	frame.OnRelease = s.frame.Free
	switch {
	case s.backend != nil:
		return s.backend.AttachPlanes(frame, s.frame)
	case readable(s.frame, frame.Format):
		attachHostPlanes(frame, s.frame)
		return Import{}, nil
	}
	return Import{}, repacker.repack(frame, s.frame)
}

func (s codecSurface) reserve(surfaces int) {
	for pool := s.frame.HardwareFramesContext(); pool != nil && surfaces > 0; surfaces-- {
		frame := astiav.AllocFrame()
		defer frame.Free()
		if frame.AllocHardwareBuffer(pool) != nil { // decoding says so, if it needs that many
			return
		}
	}
}

func (s codecSurface) release() { s.frame.Free() }
