// Package cpu implements the two devices that work in host memory. The device "cpu" runs kernels that were compiled
// ahead of time. The device "go" has no kernels, so its users call their reference implementations in Go.
package cpu

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ErrNoKernels is returned in a build without cgo, and on processors other than x86-64 and arm64.
var ErrNoKernels = errors.New("its kernels are linked only into builds with cgo, for x86-64 or arm64")

// Options are for tests. The zero value is the fastest.
type Options struct {
	// InstructionSet is one of [InstructionSets].
	InstructionSet string
	// Alloc replaces the usual allocation.
	Alloc func(size int) (*compute.Buffer, error)
}

// Open returns a device that runs the compiled kernels.
func Open(o Options) (*compute.Device, error) {
	sets := InstructionSets()
	if o.InstructionSet == "" && len(sets) > 0 {
		o.InstructionSet = sets[0]
	}
	if !slices.Contains(sets, o.InstructionSet) {
		return nil, ErrNoKernels
	}
	return compute.NewDevice(&driver{o}, traits(compute.CPU, Model(o.InstructionSet)))
}

// Model returns the model name of the device that uses an instruction set.
func Model(instructionSet string) string { return runtime.GOARCH + " with " + instructionSet }

// OpenGo returns a device without kernels.
func OpenGo() (*compute.Device, error) {
	return compute.NewDevice(&driver{}, traits(compute.Go, "plain Go on "+runtime.GOARCH))
}

func traits(kind, model string) compute.Traits {
	return compute.Traits{Kind: kind, Name: kind, Model: model, CPU: true, ReadsHost: true}
}

// driver implements compute.Driver. It also serves as its own compute.Queue and compute.Event, because every command
// has finished by the time that it returns.
type driver struct{ options Options }

// Alloc maps memory outside the Go heap. Tensors on the heap would raise the garbage collector's target, and let as
// much garbage pile up as the tensors take.
func (d *driver) Alloc(size int) (*compute.Buffer, error) {
	if d.options.Alloc != nil {
		return d.options.Alloc(size)
	}
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	// Kernels read many rows at once, and with small pages each row would miss the TLB. The advice is only a hint.
	_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE)
	free := func() { _ = unix.Munmap(bytes) }
	return &compute.Buffer{Handle: uintptr(unsafe.Pointer(&bytes[0])), Host: bytes, Size: size, Free: free}, nil
}

func (*driver) Clear(buffer *compute.Buffer, size int) error {
	clear(buffer.Host[:size])
	return nil
}

func (d *driver) Build(program *compute.Program) (compute.Module, error) {
	return findProgram(program.Compiled, d.options.InstructionSet)
}

func (*driver) Launch(module compute.Module, kernel string, grid compute.Grid, args []any) error {
	return module.(*program).launch(kernel, grid, args)
}

func (d *driver) AllocPinned(size int) (*compute.Buffer, error) { return d.Alloc(size) }
func (d *driver) NewQueue() (compute.Queue, error)              { return d, nil }
func (d *driver) Mark() (compute.Event, error)                  { return d, nil }
func (*driver) Upload(_, _ *compute.Buffer, _ int) error        { return errors.ErrUnsupported }
func (*driver) Download(_, _ *compute.Buffer, _ int) error      { return errors.ErrUnsupported }
func (*driver) After(compute.Event) error                       { return nil }
func (*driver) Wait() error                                     { return nil }
func (*driver) Done() bool                                      { return true }
func (*driver) Handle() uintptr                                 { return 0 }
func (*driver) Free()                                           {}
func (*driver) Close()                                          {}
