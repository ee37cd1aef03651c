// Package cuda opens NVIDIA GPUs through the CUDA driver, which is loaded on first use.
package cuda

import (
	"github.com/vidinfer/vidinfer/internal/cu"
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
