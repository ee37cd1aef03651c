// Package interop has the types that all stages share: devices, the frames that decoders make, and the tensors that
// kernels write.
//
// Package discover lists the machine's devices and opens any of them by name. Packages cuda and opencl open a device of
// their kind, adopt a caller's context, and wrap a caller's device memory. Packages dmabuf and vaapi make frames of
// dma-bufs and VA-API surfaces. [HostMemory] wraps a caller's bytes.
package interop

import "github.com/vidinfer/vidinfer/internal/compute"

// ErrClosed is returned when a closed device is asked for new work.
var ErrClosed = compute.ErrClosed

// Kind is a back end.
type Kind string

// The back ends.
const (
	CUDA   Kind = compute.CUDA
	OpenCL Kind = compute.OpenCL
	// CPU runs kernels that were compiled ahead of time, and needs no driver.
	CPU Kind = compute.CPU
	// Go runs each kernel's reference implementation in plain Go, and needs no driver.
	Go Kind = compute.Go
)

// Device is where kernels run and tensors lie. It is safe for concurrent use.
type Device compute.Device

func (d *Device) inner() *compute.Device { return (*compute.Device)(d) }

// Kind returns the device's back end.
func (d *Device) Kind() Kind { return Kind(d.inner().Traits().Kind) }

// Name returns the name that the device is chosen by, such as "cuda:0".
func (d *Device) Name() string { return d.inner().Traits().Name }

// Model returns the maker's name for the hardware.
func (d *Device) Model() string { return d.inner().Traits().Model }

// IsCPU reports whether kernels run on the host's processors.
func (d *Device) IsCPU() bool { return d.inner().Traits().CPU }

// Context returns the CUcontext or cl_context, or 0 on the other devices.
func (d *Device) Context() uintptr { return d.inner().Traits().Context }

// Close ends the use of the device. Frames and tensors that are still held stay valid, and the device's resources
// are freed when the last of them is released. Close may be repeated.
func (d *Device) Close() { d.inner().Close() }

// ImportRoute is how an importer's frames reach a device's kernels.
type ImportRoute struct {
	// Way names the extension or the call that brings the frames. It is empty before the first frame.
	Way string
	// ZeroCopy is set if kernels read the producer's own memory.
	ZeroCopy bool
	// Reasons say why each better way failed.
	Reasons []string
}
