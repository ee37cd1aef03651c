package opencl

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/interop"
)

func contextOf(device *interop.Device) (*cl.Context, error) {
	context, ok := (*compute.Device)(device).Driver().(*cl.Context)
	switch {
	case !ok:
		return nil, errors.New(device.Name() + " is not an OpenCL device")
	case (*compute.Device)(device).Closed():
		return nil, interop.ErrClosed
	}
	return context, nil
}

// describeFunc checks a caller's handle, and describes the object that the handle names.
type describeFunc func(context *cl.Context, handle uintptr) (*compute.Object, error)

func wrap(device *interop.Device, handle uintptr, describe describeFunc) (interop.Memory, error) {
	context, err := contextOf(device)
	if err != nil {
		return interop.Memory{}, err
	}
	object, err := describe(context, handle)
	if err != nil {
		return interop.Memory{}, err
	}
	return interop.Memory(compute.ObjectMemory((*compute.Device)(device), object)), nil
}

// Buffer wraps a cl_mem of the device's context. Planes may lie in it at any offset and pitch. As with every handle
// that this package wraps, the caller still owns the buffer, and must keep it until its frames are released.
func Buffer(device *interop.Device, buffer uintptr) (interop.Memory, error) {
	return wrap(device, buffer, (*cl.Context).WrapBuffer)
}

// Pointer wraps Intel's unified shared memory of any kind, from an address to the end of its allocation.
func Pointer(device *interop.Device, address uintptr) (interop.Memory, error) {
	return wrap(device, address, (*cl.Context).WrapPointer)
}

// Image wraps a 2D image that holds one plane: CL_R, CL_RG or CL_RGBA, of 8 or 16 bits, or a child image that
// was extracted from a Qualcomm planar image. The image's channels, in order, are the plane's samples. The image may be
// larger than the plane.
func Image(device *interop.Device, image uintptr) (interop.Memory, error) {
	return wrap(device, image, (*cl.Context).WrapImage)
}

// Frame makes a frame of an image that holds a whole picture. The image may be Intel's planar NV12 or packed YUV. It
// may also be Qualcomm's NV12, P010 or TP10, whether linear, tiled or compressed.
//
// onRelease, which may be nil, is called once the image is no longer used. The caller may set the new frame's Stamp,
// Color, Crop, Fence and so on.
func Frame(device *interop.Device, image uintptr, onRelease func()) (*interop.Frame, error) {
	context, err := contextOf(device)
	if err != nil {
		return nil, err
	}
	picture, err := context.WrapPicture(image)
	if err != nil {
		return nil, err
	}
	surface := interop.Surface{Format: interop.Format(picture.Format), Width: picture.Width, Height: picture.Height}
	frame := &interop.Frame{Surface: surface, OnRelease: picture.Free}
	for i, plane := range picture.Planes {
		frame.Planes[i].Memory = interop.Memory(compute.ObjectMemory((*compute.Device)(device), plane))
	}
	return share.AddOnRelease(frame, onRelease), nil
}

// Fence wraps a cl_event of the device's context. The event's queue must have been flushed.
func Fence(device *interop.Device, event uintptr) (interop.Fence, error) {
	context, err := contextOf(device)
	if err != nil {
		return nil, err
	}
	return compute.Fence{Event: context.WrapEvent(event), Context: device.Context()}, nil
}
