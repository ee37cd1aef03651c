package cl

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These are the handle types of cl_khr_external_memory.
const (
	externalOpaqueFD = 0x2060
	externalDMABuf   = 0x2067
)

// handover enqueues a command that acquires memory objects from another API, or releases them back to that API.
type handover = func(queue uintptr, count uint32, memory *uintptr, waits uint32, list, event *uintptr) status

func newGuard(acquire, release handover, objects ...uintptr) *compute.Guard {
	command := func(name string, enqueue handover) func(compute.Queue) error {
		return func(q compute.Queue) error {
			s := enqueue(q.(*Queue).handle, uint32(len(objects)), &objects[0], 0, nil, nil)
			return s.err(name + " another API's memory")
		}
	}
	return &compute.Guard{Acquire: command("acquiring", acquire), Release: command("releasing", release)}
}

// External imports other APIs' memory by cl_khr_external_memory.
type External struct {
	context *Context
	api     *importAPI
	*externalAPI
}

type externalAPI struct {
	Acquire handover `c:"clEnqueueAcquireExternalMemObjectsKHR"`
	Release handover `c:"clEnqueueReleaseExternalMemObjectsKHR"`
}

// External returns the context's importer. It fails if the device cannot import an opaque file descriptor.
func (c *Context) External() (*External, error) {
	if !c.Has("cl_khr_external_memory_opaque_fd") {
		return nil, errors.New("the OpenCL driver lacks cl_khr_external_memory_opaque_fd")
	}
	return c.external()
}

func (c *Context) external() (*External, error) {
	handovers, err := bindExtension[externalAPI](c.Device)
	if err != nil {
		return nil, err
	}
	api, err := bind[importAPI](c.platform)
	if err != nil {
		return nil, err
	}
	return &External{context: c, api: api, externalAPI: handovers}, nil
}

// Import wraps the memory behind an opaque file descriptor, and takes ownership of the descriptor.
func (e *External) Import(fd, size int) (*compute.Object, error) {
	return e.importFD(externalOpaqueFD, memReadWrite, fd, size)
}

func (e *External) importFD(kind, flags uint64, fd, size int) (*compute.Object, error) {
	var s status
	properties := []uint64{kind, uint64(fd), 0}
	handle := e.api.CreateBufferWithProperties(e.context.handle, &properties[0], flags, size, nil, &s)
	if err := s.err("clCreateBufferWithProperties"); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	buffer := compute.Buffer{Handle: handle, Size: size, Free: func() { e.context.Release(handle) }}
	return &compute.Object{Buffer: buffer, Guard: newGuard(e.Acquire, e.Release, handle)}, nil
}
