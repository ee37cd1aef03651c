package cl

import (
	"errors"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const externalOpaqueFD = 0x2060

// External imports other APIs' memory by cl_khr_external_memory.
type External struct {
	context          *Context
	api              *importAPI
	acquire, release func(queue uintptr, count uint32, memory *uintptr, waits uint32, list, event *uintptr) status
}

// External fails where the device lacks the extension.
func (c *Context) External() (*External, error) {
	acquire := c.api.GetExtensionFunction(c.platform, "clEnqueueAcquireExternalMemObjectsKHR")
	release := c.api.GetExtensionFunction(c.platform, "clEnqueueReleaseExternalMemObjectsKHR")
	if !c.has("cl_khr_external_memory_opaque_fd") || acquire == 0 || release == 0 {
		return nil, errors.New("the OpenCL driver lacks cl_khr_external_memory_opaque_fd")
	}
	api, err := bind[importAPI](c.handle)
	if err != nil {
		return nil, err
	}
	e := &External{context: c, api: api}
	purego.RegisterFunc(&e.acquire, acquire)
	purego.RegisterFunc(&e.release, release)
	return e, nil
}

// Import wraps the memory behind an opaque file descriptor, and takes ownership of the descriptor.
func (e *External) Import(fd, size int) (*compute.Buffer, error) {
	var s status
	properties := []uint64{externalOpaqueFD, uint64(fd), 0}
	handle := e.api.CreateBufferWithProperties(e.context.handle, &properties[0], memReadWrite, size, nil, &s)
	if err := s.err("clCreateBufferWithProperties"); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return &compute.Buffer{Handle: handle, Size: size, Free: func() { e.context.api.ReleaseMemObject(handle) }}, nil
}

// Use acquires imported memory for the rest of the work.
func (e *External) Use(w *compute.Work, buffer *compute.Buffer) {
	w.Do(func(q compute.Queue) error {
		queue := q.(*Queue).handle
		if err := e.acquire(queue, 1, new(buffer.Handle), 0, nil, nil).err("clEnqueueAcquireExternalMemObjectsKHR"); err != nil {
			return err
		}
		w.Finally(func() error {
			return e.release(queue, 1, new(buffer.Handle), 0, nil, nil).err("clEnqueueReleaseExternalMemObjectsKHR")
		})
		return nil
	})
}
