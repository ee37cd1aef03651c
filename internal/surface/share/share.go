package share

import (
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// OpenCL returns a device's OpenCL context, or nil for a device of another kind.
func OpenCL(device *interop.Device) *cl.Context {
	context, _ := (*compute.Device)(device).Driver().(*cl.Context)
	return context
}

// AddOnRelease makes a new frame call onRelease, which may be nil, after its own OnRelease. It returns the frame.
func AddOnRelease(frame *interop.Frame, onRelease func()) *interop.Frame {
	if onRelease == nil {
		return frame
	}
	own := frame.OnRelease
	frame.OnRelease = func() {
		if own != nil {
			own()
		}
		onRelease()
	}
	return frame
}
