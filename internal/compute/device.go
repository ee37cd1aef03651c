package compute

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
)

// ErrClosed is returned by the use of a device after Close.
var ErrClosed = errors.New("the device is closed")

// The kinds of device.
const (
	CUDA   = "cuda"
	OpenCL = "opencl"
	CPU    = "cpu"
	Go     = "go"
)

// Traits are the facts about a device that decide how it is used.
type Traits struct {
	Kind string
	// Name is what users choose the device by, such as "cuda:0". Model is what the maker calls the hardware.
	Name, Model string
	// CPU is set if kernels run on the host's processors.
	CPU bool
	// ReadsHost is set if kernels can follow any host pointer.
	ReadsHost bool
	// UUID identifies the hardware across back ends. It is zero if unknown.
	UUID [16]byte
	// Context is the CUcontext or cl_context, or 0 on the other kinds of device.
	Context uintptr
}

// Device is a driver together with its queues, memory pools and compiled programs. It is safe for concurrent use.
//
// A device is reference-counted. Its opener has one hold, and every buffer and unfinished work has another, so frames
// and tensors stay valid after Close. The resources are freed when the last hold ends.
type Device struct {
	traits Traits
	driver Driver
	// Uploads and downloads have their own queues so that they overlap kernels.
	kernels, uploads, downloads Queue
	memory, pinned              *Pool
	modules                     moduleCache
	bridge                      atomic.Pointer[Bridge]
	decoders                    atomic.Pointer[DecoderCache]

	holds                refcount.Count
	closed               atomic.Bool
	uploaded, downloaded atomic.Int64
}

// NewDevice returns a device that owns the driver. If NewDevice fails, it closes the driver.
func NewDevice(driver Driver, traits Traits) (*Device, error) {
	d := &Device{traits: traits, driver: driver, memory: NewPool(driver.Alloc), pinned: NewPool(driver.AllocPinned)}
	d.memory.makeRoom = d.Trim
	for _, field := range []*Queue{&d.kernels, &d.uploads, &d.downloads} {
		queue, err := driver.NewQueue()
		if err != nil {
			d.Close()
			return nil, d.named(err)
		}
		*field = queue
	}
	return d, nil
}

// named puts the device's name before an error.
func (d *Device) named(err error) error { return fmt.Errorf("%s: %w", d.traits.Name, err) }

// Traits describes the device.
func (d *Device) Traits() Traits { return d.traits }

// Driver returns the back end.
func (d *Device) Driver() Driver { return d.driver }

// Hold keeps the device's resources alive until Drop, even past Close. It fails once they have been freed.
func (d *Device) Hold() error {
	if !d.holds.Retain() {
		return d.named(ErrClosed)
	}
	return nil
}

// Drop ends a Hold. The last Drop frees the device's resources.
func (d *Device) Drop() {
	if !d.holds.Release() {
		return
	}
	if bridge := d.Bridge(); bridge != nil {
		bridge.Close()
	}
	d.memory.Trim()
	d.pinned.Trim()
	for _, queue := range []Queue{d.kernels, d.uploads, d.downloads} {
		if queue != nil {
			queue.Close()
		}
	}
	d.driver.Close()
}

// Close closes the idle decoders and ends the opener's hold. It may be repeated.
func (d *Device) Close() {
	if wasClosed := d.closed.Swap(true); wasClosed {
		return
	}
	d.CloseDecoderCache()
	d.Drop()
}

// Closed reports whether Close has been called.
func (d *Device) Closed() bool { return d.closed.Load() }

// Alloc takes device memory from the pool. The buffer holds the device until Recycle.
func (d *Device) Alloc(size int) (*Buffer, error) {
	if err := d.Hold(); err != nil {
		return nil, err
	}
	buffer, err := d.memory.Get(size)
	if err != nil {
		d.Drop()
		return nil, d.named(err)
	}
	return buffer, nil
}

// Recycle returns a buffer from Alloc to the pool. No queued command may still use the buffer.
func (d *Device) Recycle(buffer *Buffer) {
	d.memory.Put(buffer)
	d.Drop()
}

// Trim frees the idle buffers and decoders. Call it when device memory runs short.
func (d *Device) Trim() {
	d.memory.Trim()
	if cache := d.decoders.Load(); cache != nil {
		(*cache).Trim()
	}
}

// AllocateExactly gives every buffer just the size asked for, because slack after a buffer would hide an overrun from
// a memory checker. Call it before any other use of the device.
func (d *Device) AllocateExactly() { d.memory.exact = true }

// BuffersInUse counts the allocations that have not come back to the pools.
func (d *Device) BuffersInUse() int { return d.memory.InUse() + d.pinned.InUse() }

// Traffic returns the bytes of pictures and tensors that have been copied from and to the host so far.
func (d *Device) Traffic() (uploaded, downloaded int64) {
	return d.uploaded.Load(), d.downloaded.Load()
}

// CountDownload adds to Traffic a copy to the host that a decoder made by its own means.
func (d *Device) CountDownload(bytes int) { d.downloaded.Add(int64(bytes)) }

// DecoderCache holds idle hardware decoders. They are reused from job to job, so the device closes them.
type DecoderCache interface {
	// Trim closes the decoders that are idle now.
	Trim()
	Close()
}

// DecoderCache returns the device's cache. The first cache that is offered becomes the device's.
func (d *Device) DecoderCache(offered DecoderCache) DecoderCache {
	isFirst := d.decoders.CompareAndSwap(nil, &offered)
	if isFirst && d.Closed() {
		offered.Close()
	}
	return *d.decoders.Load()
}

// CloseDecoderCache closes the device's cache, if it has one.
func (d *Device) CloseDecoderCache() {
	if cache := d.decoders.Load(); cache != nil {
		(*cache).Close()
	}
}
