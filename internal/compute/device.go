package compute

import (
	"errors"
	"fmt"
	"sync"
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
	// Name is what --device calls it, and Model what its maker does.
	Name, Model string
	CPU         bool
	// ReadsHost is set where kernels can follow any host pointer.
	ReadsHost bool
	// UUID identifies the hardware across back ends. It is zero if unknown.
	UUID [16]byte
	// Context is the CUcontext or cl_context.
	Context uintptr
}

// Device is a driver with its queues, pools and compiled programs.
type Device struct {
	traits Traits
	driver Driver
	// Uploads and downloads have their own queues so that they overlap kernels.
	kernels, uploads, downloads Queue
	memory, pinned              *Pool

	owners               refcount.Count
	closed               atomic.Bool
	uploaded, downloaded atomic.Int64
	decoders             atomic.Pointer[DecoderCache]

	mu      sync.Mutex
	modules map[*Program]Module
	bridge  Bridge
}

// NewDevice takes ownership of a driver, also when it fails.
func NewDevice(driver Driver, traits Traits) (*Device, error) {
	d := &Device{
		traits: traits, driver: driver, modules: map[*Program]Module{},
		memory: NewPool(driver.Alloc), pinned: NewPool(driver.AllocPinned),
	}
	d.memory.makeRoom = d.Trim
	for _, queue := range []*Queue{&d.kernels, &d.uploads, &d.downloads} {
		var err error
		if *queue, err = driver.NewQueue(); err != nil {
			d.Close()
			return nil, fmt.Errorf("%s: %w", traits.Name, err)
		}
	}
	return d, nil
}

// Traits describes the device.
func (d *Device) Traits() Traits { return d.traits }

// Driver returns the back end.
func (d *Device) Driver() Driver { return d.driver }

// AllocateExactly leaves no slack after buffers, where it would hide an overrun from a memory checker. Call it before any other use.
func (d *Device) AllocateExactly() { d.memory.exact = true }

// Traffic gives the bytes of pictures and tensors copied from and to the host so far.
func (d *Device) Traffic() (uploaded, downloaded int64) {
	return d.uploaded.Load(), d.downloaded.Load()
}

// CountDownload adds a copy to the host that a decoder made.
func (d *Device) CountDownload(bytes int) { d.downloaded.Add(int64(bytes)) }

// BuffersInUse counts the allocations that have not come back to the pools.
func (d *Device) BuffersInUse() int { return d.memory.InUse() + d.pinned.InUse() }

// Hold keeps the device's resources alive, even past Close, until Drop.
func (d *Device) Hold() error {
	if !d.owners.Retain() {
		return fmt.Errorf("%s: %w", d.traits.Name, ErrClosed)
	}
	return nil
}

// Closed reports whether Close has been called.
func (d *Device) Closed() bool { return d.closed.Load() }

// Close gives up the opener's hold. It may be repeated.
func (d *Device) Close() {
	if !d.closed.Swap(true) {
		d.CloseDecoderCache()
		d.Drop()
	}
}

// DecoderCache holds idle decoders. They outlast jobs, and so are closed with their device.
type DecoderCache interface {
	// Trim closes the idle ones now.
	Trim()
	Close()
}

// DecoderCache returns the device's cache, which is the first that was offered.
func (d *Device) DecoderCache(offered DecoderCache) DecoderCache {
	if d.decoders.CompareAndSwap(nil, &offered) && d.Closed() {
		offered.Close()
	}
	return *d.decoders.Load()
}

// Trim frees the idle buffers and decoders, for when memory runs short.
func (d *Device) Trim() {
	d.memory.Trim()
	if cache := d.decoders.Load(); cache != nil {
		(*cache).Trim()
	}
}

// CloseDecoderCache closes the device's cache, if it has one.
func (d *Device) CloseDecoderCache() {
	if cache := d.decoders.Load(); cache != nil {
		(*cache).Close()
	}
}

// Drop ends a Hold.
func (d *Device) Drop() {
	if !d.owners.Release() {
		return
	}
	if d.bridge != nil {
		d.bridge.Close()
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

// Alloc takes device memory from the pool. It holds the device until Recycle.
func (d *Device) Alloc(size int) (*Buffer, error) {
	if err := d.Hold(); err != nil {
		return nil, err
	}
	buffer, err := d.memory.Get(size)
	if err != nil {
		d.Drop()
		return nil, fmt.Errorf("%s: %w", d.traits.Name, err)
	}
	return buffer, nil
}

// Recycle returns memory that no queued command uses any more.
func (d *Device) Recycle(buffer *Buffer) {
	d.memory.Put(buffer)
	d.Drop()
}

// Build compiles a program on first use.
func (d *Device) Build(program *Program) (Module, error) {
	if err := d.Hold(); err != nil {
		return nil, err
	}
	defer d.Drop()
	d.mu.Lock()
	defer d.mu.Unlock()
	module, built := d.modules[program]
	if !built {
		var err error
		if module, err = d.driver.Build(program); err != nil {
			return nil, fmt.Errorf("%s: %w", d.traits.Name, err)
		}
		d.modules[program] = module
	}
	return module, nil
}
