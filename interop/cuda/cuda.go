// Package cuda opens NVIDIA GPUs through the CUDA driver, which is loaded on first use.
package cuda

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Open returns the GPU with the given index, in its primary context. The CUDA runtime uses the same context, so PyTorch
// and other libraries in the process can use the device's tensors without a copy.
func Open(index int) (*interop.Device, error) {
	device, err := cu.Open(index)
	return (*interop.Device)(device), err
}

// Adopt returns a device that works in the caller's CUcontext. The context must outlive the device and its tensors.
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

// Pointer wraps size bytes of the caller's device memory. Planes may lie in it at any offset and pitch, but kernels are
// fastest if rows start at multiples of 8 bytes. The memory must stay allocated until its frames are released.
func Pointer(device *interop.Device, address uintptr, size int) (interop.Memory, error) {
	context, err := contextOf(device)
	if err != nil {
		return interop.Memory{}, err
	}
	if err := context.CheckRange(address, size); err != nil {
		return interop.Memory{}, err
	}
	return interop.Memory(compute.DeviceMemory((*compute.Device)(device), address, size, nil)), nil
}

// Fence wraps a CUevent that has been recorded. The event must exist until its frames are released.
func Fence(device *interop.Device, event uintptr) (interop.Fence, error) {
	context, err := contextOf(device)
	if err != nil {
		return nil, err
	}
	return compute.Fence{Event: context.WrapEvent(event), Context: device.Context()}, nil
}
