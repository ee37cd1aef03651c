package compute

import (
	"errors"
	"fmt"
	"sync"
)

// The misuses of an array.
var (
	ErrReleased  = errors.New("already released")
	ErrMapped    = errors.New("the tensor is mapped")
	ErrNotMapped = errors.New("the tensor is not mapped")
)

// Array is shared device memory with a shape, and the work after which its contents are complete.
type Array struct {
	device *Device
	dtype  string
	shape  []int
	size   int
	// whole is the array that this one is a slice of, if any.
	whole *Array

	mu     sync.Mutex
	owners int
	buffer *Buffer
	ready  *Work
	mirror *Mirror
	// writeBack is set while the mirror may be written to.
	writeBack bool
}

// NewArray takes size bytes from the pool, for one owner.
func (d *Device) NewArray(dtype string, shape []int, size int) (*Array, error) {
	if d.Closed() {
		return nil, fmt.Errorf("%s: %w", d.traits.Name, ErrClosed)
	}
	buffer, err := d.Alloc(size)
	if err != nil {
		return nil, err
	}
	return &Array{device: d, dtype: dtype, shape: shape, size: size, owners: 1, buffer: buffer}, nil
}

// CanSlice reports whether the device's buffers are plain addresses.
func (d *Device) CanSlice() bool { return d.traits.Kind != OpenCL }

// Slice returns so many items of a complete array's first axis, as an array that holds the whole until its own last release.
func (a *Array) Slice(first, count int) *Array {
	a.Retain()
	whole, itemBytes := a.Buffer(), a.size/a.shape[0]
	part := &Buffer{Handle: whole.Handle + uintptr(first*itemBytes), Size: count * itemBytes}
	if whole.Host != nil {
		part.Host = whole.Host[first*itemBytes:][:part.Size]
	}
	shape := append([]int{count}, a.shape[1:]...)
	return &Array{device: a.device, dtype: a.dtype, shape: shape, size: part.Size, whole: a, owners: 1, buffer: part}
}

// Describe returns what the array was made with.
func (a *Array) Describe() (device *Device, dtype string, shape []int, size int) {
	return a.device, a.dtype, a.shape, a.size
}

// Buffer returns the memory, or nil once it is released.
func (a *Array) Buffer() *Buffer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.buffer
}

// SetReady names the submitted work that fills a new array.
func (a *Array) SetReady(w *Work) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ready = w
}

// Ready returns the last work on the array, which may be nil.
func (a *Array) Ready() (*Work, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ready, a.check(a.mirror != nil)
}

// check reports a released array, or one that is not in the state wanted.
func (a *Array) check(wantMapped bool) error {
	switch {
	case a.owners == 0:
		return fmt.Errorf("the tensor is %w", ErrReleased)
	case a.mirror != nil && !wantMapped:
		return ErrMapped
	case a.mirror == nil && wantMapped:
		return ErrNotMapped
	}
	return nil
}

// then submits commands after the array's last work, and makes them its last work.
func (a *Array) then(w *Work, commands func()) error {
	previous := a.ready
	w.After(previous)
	w.Defer(func() { _ = previous.Wait() }) // After has passed its failure on
	commands()
	a.ready = w
	return w.Submit()
}

// StartMap begins to bring the array to the host. The bytes are valid once the work has finished.
func (a *Array) StartMap(read, write bool) ([]byte, *Work, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(false); err != nil {
		return nil, nil, err
	}
	mirror, err := a.device.Mirror(a.buffer, a.size)
	if err != nil {
		return nil, nil, err
	}
	if read && a.buffer.Host == nil {
		w := a.device.BeginDownload()
		if err := a.then(w, func() { mirror.Fetch(w) }); err != nil {
			mirror.Close()
			return nil, nil, err
		}
	}
	a.mirror, a.writeBack = mirror, write
	return mirror.Bytes, a.ready, nil
}

// Mapped reports whether bytes are those of the current mapping.
func (a *Array) Mapped(bytes []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(true); err != nil {
		return err
	}
	if &a.mirror.Bytes[0] != &bytes[0] {
		return ErrNotMapped
	}
	return nil
}

// Unmap ends the mapping.
func (a *Array) Unmap() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(true); err != nil {
		return err
	}
	mirror := a.mirror
	a.mirror = nil
	if !a.writeBack {
		defer mirror.Close()
		return a.ready.Wait()
	}
	w := a.device.Begin()
	w.Defer(mirror.Close)
	return a.then(w, func() { mirror.Store(w) })
}

// Clear queues the zeroing of the array.
func (a *Array) Clear() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.check(false); err != nil {
		return err
	}
	w := a.device.Begin()
	return a.then(w, func() { w.Do(func(q Queue) error { return q.Clear(a.buffer, a.size) }) })
}

// Retain adds an owner to an array that still has one.
func (a *Array) Retain() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.owners > 0 {
		a.owners++
	}
}

// Release removes an owner. The last waits for the array's work, and recycles its memory.
func (a *Array) Release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.owners == 0 {
		return
	}
	if a.owners--; a.owners > 0 {
		return
	}
	_ = a.ready.Wait() // nobody is left to want the result
	if a.mirror != nil {
		a.mirror.Close()
	}
	if a.whole != nil {
		a.whole.Release()
	} else {
		a.device.Recycle(a.buffer)
	}
	a.buffer, a.mirror, a.ready = nil, nil, nil
}
