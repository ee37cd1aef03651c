package compute

import (
	"sync"
	"unsafe"
)

// Memory is where a plane's samples lie: on the host, at an address on a device, or in an object of a device's.
type Memory struct {
	host    []byte
	device  *Device
	address uintptr
	size    int
	ready   Event
	object  *Object
}

// Object is a buffer or an image that kernels take as an argument.
type Object struct {
	Buffer
	// Image is nil for a buffer.
	Image *Image
	// Guard is nil for what kernels may use at any time.
	Guard *Guard
}

// Image says how an image's texels hold a row's samples.
type Image struct {
	Width, Height int
	// Sample i is in texel i >> Shift, as its part Parts[i%4].
	Shift int
	Parts [4]int
	// Bits is a part's depth. Unless Integer is set, it is read as a fraction.
	Bits    int
	Integer bool
}

// Guard acquires objects from their other API before kernels use them, and gives them back afterwards. Work may
// interleave on the kernel queue, so only the first acquires and the last releases.
type Guard struct {
	Acquire, Release func(Queue) error

	mu    sync.Mutex
	users int
}

// Use holds the objects for the rest of the work's commands.
func (g *Guard) Use(w *Work) {
	w.Do(func(q Queue) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.users == 0 {
			if err := g.Acquire(q); err != nil {
				return err
			}
		}
		g.users++
		w.Finally(func() error {
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.users--; g.users > 0 {
				return nil
			}
			return g.Release(q)
		})
		return nil
	})
}

// HostMemory wraps host bytes.
func HostMemory(bytes []byte) Memory {
	return Memory{host: bytes, address: uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), size: len(bytes)}
}

// DeviceMemory wraps a device pointer whose contents are complete after ready, which may be nil.
func DeviceMemory(device *Device, address uintptr, size int, ready Event) Memory {
	return Memory{device: device, address: address, size: size, ready: ready}
}

// ObjectMemory wraps an object of a device's.
func ObjectMemory(device *Device, object *Object) Memory {
	return Memory{device: device, size: object.Size, object: object}
}

// Host returns the bytes of host memory, or nil.
func (m Memory) Host() []byte { return m.host }

// Device returns the owner of device memory, or nil.
func (m Memory) Device() *Device { return m.device }

// Address is the pointer to the first byte, or 0 in an object.
func (m Memory) Address() uintptr { return m.address }

// Size is in bytes.
func (m Memory) Size() int { return m.size }

// Ready returns the event to wait for before reading, or nil.
func (m Memory) Ready() Event { return m.ready }

// Image returns nil for memory that is not one.
func (m Memory) Image() *Image {
	if m.object == nil {
		return nil
	}
	return m.object.Image
}

// Fence is an event of a caller's, in a context. A queue of that context can wait for it without the host.
type Fence struct {
	Event
	Context uintptr
}
