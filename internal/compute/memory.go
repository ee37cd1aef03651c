package compute

import "unsafe"

// Memory is where a plane's samples lie: in host bytes, at an address on a CUDA device, or in an OpenCL object.
type Memory struct {
	host    []byte
	device  *Device
	address uintptr
	size    int
	ready   Event
	object  *Object
}

// Object is an OpenCL buffer or image, which a kernel must be given as an argument.
type Object struct {
	Buffer
	// Image is nil for a buffer.
	Image *Image
	// Guard is nil if kernels may use the object at any time.
	Guard *Guard
}

// Image says how an OpenCL image's texels hold the samples of a row.
type Image struct {
	Width, Height int
	// Sample i is channel Parts[i%4] of texel i >> Shift.
	Shift int
	Parts [4]int
	// Bits is the depth of a channel. Unless Integer is set, kernels read a channel as a fraction from 0 to 1.
	Bits    int
	Integer bool
}

// HostMemory wraps host bytes.
func HostMemory(bytes []byte) Memory {
	return Memory{host: bytes, address: addressOf(bytes), size: len(bytes)}
}

func addressOf(bytes []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) }

// DeviceMemory wraps a device pointer. The contents are complete after ready, which may be nil.
func DeviceMemory(device *Device, address uintptr, size int, ready Event) Memory {
	return Memory{device: device, address: address, size: size, ready: ready}
}

// ObjectMemory wraps an object that belongs to the device's context.
func ObjectMemory(device *Device, object *Object) Memory {
	return Memory{device: device, size: object.Size, object: object}
}

// Host returns the bytes of host memory, or nil for device memory.
func (m Memory) Host() []byte { return m.host }

// Device returns the device that the memory is on, or nil for host memory.
func (m Memory) Device() *Device { return m.device }

// Address returns the address of the first byte, or 0 for an object.
func (m Memory) Address() uintptr { return m.address }

// Size returns the memory's length in bytes.
func (m Memory) Size() int { return m.size }

// Ready returns the event to wait for before reading, or nil.
func (m Memory) Ready() Event { return m.ready }

// Image describes the memory if it is an OpenCL image, and otherwise returns nil.
func (m Memory) Image() *Image {
	if m.object == nil {
		return nil
	}
	return m.object.Image
}
