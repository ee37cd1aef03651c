package cl

import (
	"fmt"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const eventStatus = 0x11D3

// Queue is an in-order command queue, and a compute.Queue.
type Queue struct {
	api    *api
	usm    *usmAPI
	handle uintptr
}

func (c *Context) newQueue() (*Queue, error) {
	var s status
	handle := c.api.CreateCommandQueue(c.handle, c.id, 0, &s)
	if err := s.err("clCreateCommandQueue"); err != nil {
		return nil, err
	}
	return &Queue{api: c.api, usm: c.usm, handle: handle}, nil
}

// NewQueue implements compute.Driver.
func (c *Context) NewQueue() (compute.Queue, error) {
	q, err := c.newQueue()
	if err != nil {
		return nil, err
	}
	return q, nil
}

// After implements compute.Queue.
func (q *Queue) After(e compute.Event) error {
	return q.api.EnqueueBarrier(q.handle, 1, new(e.(*event).handle), nil).err("clEnqueueBarrierWithWaitList")
}

// Upload implements compute.Queue.
func (q *Queue) Upload(device, pinned *compute.Buffer, size int) error {
	host := unsafe.Pointer(&pinned.Host[0])
	if device.Pointer {
		return q.usm.Copy(q.handle, 0, device.Handle, uintptr(host), size, 0, nil, nil).err("clEnqueueMemcpyINTEL")
	}
	return q.api.EnqueueWriteBuffer(q.handle, device.Handle, 0, 0, size, host, 0, nil, nil).err("clEnqueueWriteBuffer")
}

// Download implements compute.Queue.
func (q *Queue) Download(pinned, device *compute.Buffer, size int) error {
	host := unsafe.Pointer(&pinned.Host[0])
	if device.Pointer {
		return q.usm.Copy(q.handle, 0, uintptr(host), device.Handle, size, 0, nil, nil).err("clEnqueueMemcpyINTEL")
	}
	return q.api.EnqueueReadBuffer(q.handle, device.Handle, 0, 0, size, host, 0, nil, nil).err("clEnqueueReadBuffer")
}

// Clear implements compute.Queue.
func (q *Queue) Clear(device *compute.Buffer, size int) error {
	if device.Pointer {
		return q.usm.Fill(q.handle, device.Handle, new(byte), 1, size, 0, nil, nil).err("clEnqueueMemFillINTEL")
	}
	return q.api.EnqueueFillBuffer(q.handle, device.Handle, new(byte), 1, 0, size, 0, nil, nil).err("clEnqueueFillBuffer")
}

// Launch implements compute.Queue.
func (q *Queue) Launch(module compute.Module, name string, grid compute.Grid, args []any) error {
	p := module.(*program)
	// Arguments are stored in the kernel object until the launch copies them, so launches of a program take turns.
	p.mu.Lock()
	defer p.mu.Unlock()
	kernel, err := p.kernel(name)
	if err != nil {
		return err
	}
	local := &[3]int{grid.Threads, 1, 1}
	for i, arg := range args {
		var s status
		switch arg := arg.(type) {
		case *compute.Buffer:
			s = q.setBufferArg(kernel, uint32(i), arg)
		case int32:
			s = q.api.SetKernelArg(kernel, uint32(i), 4, unsafe.Pointer(&arg))
		case []byte:
			s = q.api.SetKernelArg(kernel, uint32(i), len(arg), unsafe.Pointer(&arg[0]))
		case localSize:
			local = arg
		default:
			return fmt.Errorf("%s: argument %d is a %T", name, i, arg)
		}
		if s != 0 {
			return s.err(fmt.Sprintf("%s: setting argument %d", name, i))
		}
	}
	global := grid.Groups
	global[0] *= grid.Threads
	return q.api.EnqueueNDRangeKernel(q.handle, kernel, 3, nil, &global, local, 0, nil, nil).err("launching " + name)
}

// setBufferArg passes a buffer or a USM pointer to a kernel. A nil buffer becomes a null pointer.
func (q *Queue) setBufferArg(kernel uintptr, index uint32, buffer *compute.Buffer) status {
	if buffer != nil && buffer.Pointer {
		return q.usm.SetKernelArg(kernel, index, buffer.Handle)
	}
	handle := new(uintptr)
	if buffer != nil {
		*handle = buffer.Handle
	}
	return q.api.SetKernelArg(kernel, index, int(unsafe.Sizeof(*handle)), unsafe.Pointer(handle))
}

// Mark implements compute.Queue. It also flushes the queue, or else another queue could wait for the event for ever.
func (q *Queue) Mark() (compute.Event, error) {
	e := &event{api: q.api}
	if err := q.api.EnqueueMarker(q.handle, 0, nil, &e.handle).err("clEnqueueMarkerWithWaitList"); err != nil {
		return nil, err
	}
	if err := q.api.Flush(q.handle).err("clFlush"); err != nil {
		e.Free()
		return nil, err
	}
	return e, nil
}

// Close implements compute.Queue.
func (q *Queue) Close() {
	q.api.Finish(q.handle)
	q.api.ReleaseCommandQueue(q.handle)
}

// WrapEvent wraps a caller's cl_event, and does not retain it.
func (c *Context) WrapEvent(handle uintptr) compute.Event { return &event{c.api, handle} }

type event struct {
	api    *api
	handle uintptr
}

func (e *event) Wait() error { return e.api.WaitForEvents(1, new(e.handle)).err("clWaitForEvents") }

// Done is also true of a command that has failed, which has a negative status.
func (e *event) Done() bool { return value[int32](e.api.GetEventInfo, e.handle, eventStatus) <= 0 }

func (e *event) Handle() uintptr { return e.handle }

func (e *event) Free() { e.api.ReleaseEvent(e.handle) }
