// Package cpu has the devices whose memory is the host's. "cpu" runs kernels that were compiled ahead of time, and "go" leaves
// all work to their Go references.
package cpu

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// ErrNoKernels is returned in a build without cgo, and on other processors than x86-64 and arm64.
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

// Model describes the device that has an instruction set.
func Model(instructionSet string) string { return runtime.GOARCH + " with " + instructionSet }

// OpenGo returns a device without kernels.
func OpenGo() (*compute.Device, error) {
	return compute.NewDevice(&driver{}, traits(compute.Go, "plain Go on "+runtime.GOARCH))
}

func traits(kind, model string) compute.Traits {
	return compute.Traits{Kind: kind, Name: kind, Model: model, CPU: true, ReadsHost: true}
}

// driver is also its own queue and event, since every command has finished when it returns.
type driver struct{ options Options }

// Alloc stays outside the Go heap, whose garbage would otherwise be allowed to grow to the tensors' size.
func (d *driver) Alloc(size int) (*compute.Buffer, error) {
	if d.options.Alloc != nil {
		return d.options.Alloc(size)
	}
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	// Kernels go through many rows at once, and with small pages each row would miss the TLB. It is only advice.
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
