// Package cuda opens NVIDIA GPUs through the CUDA driver, which is loaded on first use.
package cuda

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Open returns the GPU of that number, in its primary context. That is the context of the CUDA runtime, so PyTorch
// and others in the same process can use its tensors as they are.
func Open(index int) (*interop.Device, error) {
	device, err := cu.Open(index)
	return (*interop.Device)(device), err
}

// Adopt returns a device that works in the caller's CUcontext, which must outlive it and its tensors.
func Adopt(context uintptr) (*interop.Device, error) {
	device, err := cu.Adopt(context)
	return (*interop.Device)(device), err
}

func contextOf(device *interop.Device) (*cu.Context, error) {
	context, ok := (*compute.Device)(device).Driver().(*cu.Context)
	if !ok {
		return nil, errors.New(device.Name() + " is not a CUDA device")
	}
	return context, nil
}

// Pointer wraps so many bytes of the caller's device memory, for planes at any offset and pitch. They must last until
// their frames are released. Kernels are fastest where rows start at multiples of 8.
func Pointer(device *interop.Device, address uintptr, size int) (interop.Memory, error) {
	context, err := contextOf(device)
	if err == nil {
		err = context.CheckRange(address, size)
	}
	if err != nil {
		return interop.Memory{}, err
	}
	return interop.Memory(compute.DeviceMemory((*compute.Device)(device), address, size, nil)), nil
}

// Fence wraps a CUevent that has been recorded, and that lasts until its frames are released.
func Fence(device *interop.Device, event uintptr) (interop.Fence, error) {
	context, err := contextOf(device)
	if err != nil {
		return nil, err
	}
	return compute.Fence{Event: context.WrapEvent(event), Context: device.Context()}, nil
}
