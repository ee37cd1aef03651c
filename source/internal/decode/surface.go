package decode

import (
	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/interop"
)

// surface holds a picture's samples.
type surface interface {
	// attach gives a frame the planes. The frame then owns the surface, also after a failure.
	attach(frame *interop.Frame, repacker *Repacker) (Import, error)
	// reserve grows the pool that the surface came from by the given number of surfaces.
	reserve(surfaces int)
	release()
}

// codecSurface is an FFmpeg frame. backend is nil unless the frame is on a GPU.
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
	pool := s.frame.HardwareFramesContext()
	if pool == nil {
		return
	}
	// All the surfaces are held until the end, which forces the pool to grow.
	for range surfaces {
		frame := astiav.AllocFrame()
		defer frame.Free()
		if frame.AllocHardwareBuffer(pool) != nil { // decoding reports the failure, if it needs that many surfaces
			return
		}
	}
}

func (s codecSurface) release() { s.frame.Free() }
