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

// maxQueued bounds the runs in flight, and so the frames held by runs whose outputs nobody waits for.
const maxQueued = 8

var (
	// ErrNeedsOpenCL is returned for a device of another kind.
	ErrNeedsOpenCL = errors.New("users' kernels need an OpenCL compiler, so the device must be opencl[:N]")
	// ErrClosed is returned by a run after Close.
	ErrClosed = errors.New("the kernel is closed")
)

// entry is one kernel of a program on a device, with its runs in flight.
type entry struct {
	*cl.UserKernel
	device  *compute.Device
	program *cl.UserProgram

	// open is shared by the runs that are being queued, and taken whole by close.
	open   sync.RWMutex
	closed bool

	mu     sync.Mutex
	queued []*compute.Work
}

// openEntry holds the device until close. An empty name is the program's only kernel.
func openEntry(device *interop.Device, name string, load func(*cl.Context) (*cl.UserProgram, error)) (_ *entry, err error) {
	if device == nil {
		return nil, errors.New("the device is nil")
	}
	e := &entry{device: (*compute.Device)(device)}
	context, isOpenCL := e.device.Driver().(*cl.Context)
	switch {
	case !isOpenCL:
		return nil, fmt.Errorf("device %s: %w", device.Name(), ErrNeedsOpenCL)
	case e.device.Closed() || e.device.Hold() != nil:
		return nil, fmt.Errorf("%s: %w", device.Name(), interop.ErrClosed)
	}
	if e.program, err = load(context); err != nil {
		e.device.Drop()
		return nil, err
	}
	if name, err = choose(e.program.Names(), name); err == nil {
		e.UserKernel, err = e.program.Kernel(name)
	}
	if err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func choose(names []string, name string) (string, error) {
	switch {
	case len(names) == 0:
		return "", errors.New("it has no kernel: want a function that starts with \"kernel void\"")
	case name == "" && len(names) > 1:
		return "", fmt.Errorf("it has the kernels %s: want only one", strings.Join(names, ", "))
	case name == "":
		return names[0], nil
	case !slices.Contains(names, name):
		return "", fmt.Errorf("it has no kernel %q, only %s", name, strings.Join(names, ", "))
	}
	return name, nil
}

// run keeps the entry open while queue submits a work.
func (e *entry) run(queue func() (*compute.Work, error)) error {
	e.open.RLock()
	defer e.open.RUnlock()
	switch {
	case e.closed:
		return ErrClosed
	case e.device.Closed():
		return fmt.Errorf("%s: %w", e.device.Traits().Name, interop.ErrClosed)
	}
	work, err := queue()
	if err == nil {
		_ = e.push(work).Wait() // its tensors tell of its failure
	}
	return err
}

// push returns the work that no longer fits among those in flight, or nil.
func (e *entry) push(work *compute.Work) (oldest *compute.Work) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.queued = append(e.queued, work); len(e.queued) > maxQueued {
		oldest, e.queued = e.queued[0], e.queued[1:]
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
		_ = work.Wait() // as in run
	}
	e.closed, e.queued = true, nil
	e.program.Release()
	e.device.Drop()
}

// checkTensor says whether a kernel on this device can use the tensor now.
func (e *entry) checkTensor(tensor *interop.Tensor) error {
	switch {
	case tensor == nil:
		return errors.New("the tensor is nil")
	case (*compute.Device)(tensor.Device()) != e.device:
		return fmt.Errorf("the tensor is on another device (%s)", tensor.Device().Name())
	}
	return (*compute.Array)(tensor).Usable()
}
