package cl

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// The kinds of unified shared memory.
const (
	USMHost   = "host"
	USMDevice = "device"
	USMShared = "shared"
)

// usmCapabilities gives, for each kind of USM, the device property that says whether the device supports the kind.
var usmCapabilities = map[string]uint32{USMHost: 0x4190, USMDevice: 0x4191, USMShared: 0x4192}

// usmAPI holds the functions of cl_intel_unified_shared_memory.
type usmAPI struct {
	HostAlloc func(context, properties uintptr, size int, align uint32,
		err *status) unsafe.Pointer `c:"clHostMemAllocINTEL"`
	DeviceAlloc func(context, device, properties uintptr, size int, align uint32,
		err *status) uintptr `c:"clDeviceMemAllocINTEL"`
	SharedAlloc func(context, device, properties uintptr, size int, align uint32,
		err *status) unsafe.Pointer `c:"clSharedMemAllocINTEL"`
	GetInfo func(context, address uintptr, name uint32, size int, value *uintptr,
		needed *int) status `c:"clGetMemAllocInfoINTEL"`
	Free         func(context, address uintptr) status                      `c:"clMemFreeINTEL"`
	SetKernelArg func(kernel uintptr, index uint32, address uintptr) status `c:"clSetKernelArgMemPointerINTEL"`

	Copy func(queue uintptr, blocking uint32, to, from uintptr, size int,
		waits uint32, list, event *uintptr) status `c:"clEnqueueMemcpyINTEL"`
	Fill func(queue, to uintptr, pattern *byte, patternSize, size int,
		waits uint32, list, event *uintptr) status `c:"clEnqueueMemFillINTEL"`
}

// CheckUSM fails unless the device has the given kind of unified shared memory.
func (c *Context) CheckUSM(kind string) error {
	const access = 1
	if c.usm == nil || value[uint64](c.api.GetDeviceInfo, c.id, usmCapabilities[kind])&access == 0 {
		return fmt.Errorf("the device has no %s memory of cl_intel_unified_shared_memory", kind)
	}
	return nil
}

// AllocUSM allocates a kind of memory that CheckUSM has accepted. No command may be using the memory when it is freed.
func (c *Context) AllocUSM(kind string, size int) (*compute.Buffer, error) {
	var (
		s    status
		host unsafe.Pointer
	)
	buffer := &compute.Buffer{Pointer: true, Size: size}
	switch kind {
	case USMHost:
		host = c.usm.HostAlloc(c.handle, 0, size, 0, &s)
	case USMShared:
		host = c.usm.SharedAlloc(c.handle, c.id, 0, size, 0, &s)
	default:
		buffer.Handle = c.usm.DeviceAlloc(c.handle, c.id, 0, size, 0, &s)
	}
	if err := s.err("allocating " + kind + " memory"); err != nil {
		return nil, err
	}
	if host != nil {
		buffer.Handle = uintptr(host)
	}
	// The host must not touch a GPU's shared memory. The driver of Intel's discrete GPUs migrates such memory back in a
	// SIGSEGV handler, which cannot run on a goroutine's stack.
	if kind == USMHost || (kind == USMShared && c.ReadsHost) {
		buffer.Host = unsafe.Slice((*byte)(host), size)
	}
	buffer.Free = func() { c.usm.Free(c.handle, buffer.Handle) }
	return buffer, nil
}

// WrapPointer describes a caller's unified shared memory, from an address to the end of its allocation.
func (c *Context) WrapPointer(address uintptr) (*compute.Object, error) {
	const allocationBase, allocationSize = 0x419B, 0x419C
	var base, size uintptr
	if c.usm != nil {
		c.usm.GetInfo(c.handle, address, allocationBase, int(unsafe.Sizeof(base)), &base, nil)
		c.usm.GetInfo(c.handle, address, allocationSize, int(unsafe.Sizeof(size)), &size, nil)
	}
	if base == 0 {
		return nil, errors.New("the address is not in unified shared memory of the device's context")
	}
	buffer := compute.Buffer{Handle: address, Pointer: true, Size: int(base + size - address)}
	return &compute.Object{Buffer: buffer}, nil
}
