package kernel

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// maxQueued bounds the runs in flight. A run holds its frames until it is waited for, so without a bound, frames would
// pile up whenever the caller does not wait for the outputs.
const maxQueued = 8

var (
	// ErrNeedsOpenCL is returned for a device that is not an OpenCL device.
	ErrNeedsOpenCL = errors.New("users' kernels need an OpenCL compiler, so the device must be opencl[:N]")
	// ErrClosed is returned by a run after Close.
	ErrClosed = errors.New("the kernel is closed")
)

// entry is an entry point of a built program, with its runs in flight. Both Kernel and Transform run through an entry.
type entry struct {
	*cl.UserKernel
	device  *compute.Device
	program *cl.UserProgram

	// open guards closed. A run holds the read lock while it is being queued, so close cannot free the program under it.
	open   sync.RWMutex
	closed bool

	// mu guards queued against concurrent runs.
	mu sync.Mutex
	// queued holds the runs in flight, oldest first.
	queued []*compute.Work
}

// loader makes a program in an OpenCL context.
type loader func(*cl.Context) (*cl.UserProgram, error)

// openEntry loads a program, and finds the named kernel in it. An empty name means the program's only kernel. The entry
// keeps the device alive until close.
func openEntry(device *interop.Device, name string, load loader) (*entry, error) {
	if device == nil {
		return nil, errors.New("the device is nil")
	}
	e := &entry{device: (*compute.Device)(device)}
	context, isOpenCL := e.device.Driver().(*cl.Context)
	if !isOpenCL {
		return nil, fmt.Errorf("device %s: %w", device.Name(), ErrNeedsOpenCL)
	}
	if e.device.Closed() {
		return nil, e.errDeviceClosed()
	}
	if err := e.device.Hold(); err != nil {
		return nil, err
	}
	program, err := load(context)
	if err != nil {
		e.device.Drop()
		return nil, err
	}
	e.program = program
	e.UserKernel, err = findKernel(program, name)
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *entry) errDeviceClosed() error {
	return fmt.Errorf("%s: %w", e.device.Traits().Name, interop.ErrClosed)
}

func findKernel(program *cl.UserProgram, name string) (*cl.UserKernel, error) {
	names := program.Names()
	switch {
	case len(names) == 0:
		return nil, errors.New("it has no kernel: want a function that starts with \"kernel void\"")
	case name == "" && len(names) > 1:
		return nil, fmt.Errorf("it has the kernels %s: want only one", strings.Join(names, ", "))
	case name == "":
		name = names[0]
	case !slices.Contains(names, name):
		return nil, fmt.Errorf("it has no kernel %q, only %s", name, strings.Join(names, ", "))
	}
	return program.Kernel(name)
}

// run calls submit, which queues one run on the device, and keeps the entry open meanwhile. If too many runs are then
// in flight, it waits for the oldest.
func (e *entry) run(submit func() (*compute.Work, error)) error {
	e.open.RLock()
	defer e.open.RUnlock()
	switch {
	case e.closed:
		return ErrClosed
	case e.device.Closed():
		return e.errDeviceClosed()
	}
	work, err := submit()
	if err != nil {
		return err
	}
	if oldest := e.push(work); oldest != nil {
		_ = oldest.Wait() // a failed run reports its error through its tensors
	}
	return nil
}

// push records a run in flight. If there are then more than maxQueued, it removes the oldest run and returns it.
func (e *entry) push(work *compute.Work) (oldest *compute.Work) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queued = append(e.queued, work)
	if len(e.queued) > maxQueued {
		oldest = e.queued[0]
		e.queued = e.queued[1:]
	}
	return oldest
}

func (e *entry) close() {
	e.open.Lock()
	defer e.open.Unlock()
	if e.closed {
		return
	}
	for _, work := range e.queued {
		_ = work.Wait() // a failed run reports its error through its tensors
	}
	e.closed = true
	e.queued = nil
	e.program.Release()
	e.device.Drop()
}

// checkTensor returns an error unless the entry's kernel can use the tensor now.
func (e *entry) checkTensor(tensor *interop.Tensor) error {
	switch {
	case tensor == nil:
		return errors.New("the tensor is nil")
	case (*compute.Device)(tensor.Device()) != e.device:
		return fmt.Errorf("the tensor is on another device (%s)", tensor.Device().Name())
	}
	return (*compute.Array)(tensor).Usable()
}
