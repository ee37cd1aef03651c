package cl

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// These are cl_mem_flags.
const (
	memReadWrite         = 1 << 0
	memReadOnly          = 1 << 2
	memUseHostPtr        = 1 << 3
	memAllocHostPtr      = 1 << 4
	memCopyHostPtr       = 1 << 5
	memHostNoAccess      = 1 << 9
	memSVMFineGrain      = 1 << 10
	memIntelUnrestricted = 1 << 25
	memQcomHostPtr       = 1 << 29
)

// These are the properties of a cl_mem.
const (
	memType    = 0x1100
	memSize    = 0x1102
	memContext = 0x1106
)

// These are the values of memType.
const (
	memBuffer  = 0x10F0
	memImage2D = 0x10F1
)

const mapReadWrite = 3

func (c *Context) createBuffer(flags uint64, size int, host unsafe.Pointer) (*compute.Buffer, error) {
	var s status
	handle := c.api.CreateBuffer(c.handle, memReadWrite|flags, size, host, &s)
	if err := s.err("clCreateBuffer"); err != nil {
		return nil, err
	}
	return &compute.Buffer{Handle: handle, Size: size, Free: func() { c.Release(handle) }}, nil
}

// Alloc implements compute.Driver.
func (c *Context) Alloc(size int) (*compute.Buffer, error) {
	switch {
	case c.usmKind != "":
		return c.AllocUSM(c.usmKind, size)
	case c.svm != nil:
		return c.allocSVM(size)
	}
	return c.createBuffer(0, size, nil)
}

// allocSVM returns a buffer over fine-grained shared virtual memory, which the host can use without mapping it.
func (c *Context) allocSVM(size int) (*compute.Buffer, error) {
	host := c.svm.Alloc(c.handle, memReadWrite|memSVMFineGrain, size, 0)
	if host == nil {
		return nil, errors.New("clSVMAlloc: out of memory")
	}
	buffer, err := c.createBuffer(memUseHostPtr, size, host)
	if err != nil {
		c.svm.Free(c.handle, host)
		return nil, err
	}
	release := buffer.Free
	buffer.Host = unsafe.Slice((*byte)(host), size)
	askForHugePages(buffer.Host)
	buffer.Free = func() {
		release()
		c.svm.Free(c.handle, host)
	}
	return buffer, nil
}

// askForHugePages advises the system to use huge pages. With small pages, a kernel that walks down the rows of a
// picture misses the TLB on every row.
func askForHugePages(memory []byte) {
	page := os.Getpagesize()
	toPageBoundary := -int(uintptr(unsafe.Pointer(&memory[0]))) & (page - 1)
	if len(memory) <= toPageBoundary+page {
		return
	}
	aligned := memory[toPageBoundary:]
	_ = unix.Madvise(aligned[:len(aligned)/page*page], unix.MADV_HUGEPAGE) // only a hint
}

// AllocPinned implements compute.Driver. OpenCL has no pinned memory as such, so this keeps a host-side buffer mapped.
func (c *Context) AllocPinned(size int) (*compute.Buffer, error) {
	const blocking = 1
	buffer, err := c.createBuffer(memAllocHostPtr, size, nil)
	if err != nil {
		return nil, err
	}
	release := buffer.Free
	var s status
	host := c.api.EnqueueMapBuffer(c.mapQueue.handle, buffer.Handle, blocking, mapReadWrite, 0, size, 0, nil, nil, &s)
	if err := s.err("clEnqueueMapBuffer"); err != nil {
		release()
		return nil, err
	}
	buffer.Host = unsafe.Slice((*byte)(host), size)
	buffer.Free = func() {
		c.api.EnqueueUnmapMemObject(c.mapQueue.handle, buffer.Handle, host, 0, nil, nil)
		c.api.Finish(c.mapQueue.handle)
		release()
	}
	return buffer, nil
}

// Release drops a reference to a buffer or an image.
func (c *Context) Release(memory uintptr) { c.api.ReleaseMemObject(memory) }

// checkMemory fails unless a cl_mem is of the given type, and belongs to this context.
func (c *Context) checkMemory(memory uintptr, kind uint32, kindName string) error {
	switch {
	case memory == 0 || value[uint32](c.api.GetMemObjectInfo, memory, memType) != kind:
		return fmt.Errorf("the cl_mem is not %s", kindName)
	case value[uintptr](c.api.GetMemObjectInfo, memory, memContext) != c.handle:
		return errors.New("the cl_mem is of another context: adopt that one")
	}
	return nil
}

// WrapBuffer describes a caller's buffer, and does not retain it.
func (c *Context) WrapBuffer(memory uintptr) (*compute.Object, error) {
	if err := c.checkMemory(memory, memBuffer, "a buffer"); err != nil {
		return nil, err
	}
	size := value[int](c.api.GetMemObjectInfo, memory, memSize)
	return &compute.Object{Buffer: compute.Buffer{Handle: memory, Size: size}}, nil
}
