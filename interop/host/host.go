// Package host is the "go" device: host memory, and kernels in plain Go. It needs no driver.
package host

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Open returns a Go device.
func Open() (*interop.Device, error) {
	device, err := compute.NewDevice(driver{}, compute.Traits{
		Kind: compute.Go, Name: compute.Go, Model: "plain Go on " + runtime.GOARCH, CPU: true, ReadsHost: true,
	})
	return (*interop.Device)(device), err
}

// driver is also its own queue and event, since every command has finished when it returns.
type driver struct{}

// Alloc stays outside the Go heap, whose garbage would otherwise be allowed to grow to the tensors' size.
func (driver) Alloc(size int) (*compute.Buffer, error) {
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	free := func() { _ = unix.Munmap(bytes) }
	return &compute.Buffer{Handle: uintptr(unsafe.Pointer(&bytes[0])), Host: bytes, Size: size, Free: free}, nil
}

func (driver) Clear(buffer *compute.Buffer, size int) error {
	clear(buffer.Host[:size])
	return nil
}

func (d driver) AllocPinned(size int) (*compute.Buffer, error)          { return d.Alloc(size) }
func (d driver) NewQueue() (compute.Queue, error)                       { return d, nil }
func (d driver) Mark() (compute.Event, error)                           { return d, nil }
func (driver) Build(*compute.Program) (compute.Module, error)           { return nil, errors.ErrUnsupported }
func (driver) Launch(compute.Module, string, compute.Grid, []any) error { return errors.ErrUnsupported }
func (driver) Upload(_, _ *compute.Buffer, _ int) error                 { return errors.ErrUnsupported }
func (driver) Download(_, _ *compute.Buffer, _ int) error               { return errors.ErrUnsupported }
func (driver) After(compute.Event) error                                { return nil }
func (driver) Wait() error                                              { return nil }
func (driver) Done() bool                                               { return true }
func (driver) Handle() uintptr                                          { return 0 }
func (driver) Free()                                                    {}
func (driver) Close()                                                   {}
