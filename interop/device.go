// Package interop holds the words that every stage shares: devices, the frames that decoders make, and the tensors
// that kernels write.
//
// Subpackages cuda, opencl and host open devices of each kind, and wrap a caller's memory there. discover finds
// and chooses among them. cudacl lets an OpenCL device read CUDA's memory, and dmabuf and vaapi import those surfaces.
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
	// Go runs each kernel's plain Go twin, and needs no driver.
	Go Kind = compute.Go
)

// Device is where kernels run and tensors lie. It is safe for concurrent use.
type Device compute.Device

func (d *Device) inner() *compute.Device { return (*compute.Device)(d) }

// Kind returns the device's back end.
func (d *Device) Kind() Kind { return Kind(d.inner().Traits().Kind) }

// Name is the device as --device names it, such as "cuda:0".
func (d *Device) Name() string { return d.inner().Traits().Name }

// Model is the hardware as its maker names it.
func (d *Device) Model() string { return d.inner().Traits().Model }

// IsCPU reports whether kernels run on the host's processors.
func (d *Device) IsCPU() bool { return d.inner().Traits().CPU }

// Context returns the CUcontext or cl_context, or 0 on the other devices.
func (d *Device) Context() uintptr { return d.inner().Traits().Context }

// Close ends the use of the device. Frames and tensors that are still held stay valid, and the last one's release
// frees the device's resources. Close may be repeated.
func (d *Device) Close() { d.inner().Close() }

// ImportRoute is how an importer's frames reach a device's kernels.
type ImportRoute struct {
	// Way names the extension or the call. It is empty before the first frame.
	Way      string
	ZeroCopy bool
	// Reasons say why no better way was taken.
	Reasons []string
}
