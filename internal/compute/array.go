package compute

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
)

// The misuses of an array.
var (
	ErrReleased  = errors.New("already released")
	ErrMapped    = errors.New("the tensor is mapped")
	ErrNotMapped = errors.New("the tensor is not mapped")

	errArrayReleased = fmt.Errorf("the tensor is %w", ErrReleased)
)

// Array is reference-counted device memory with a shape. It remembers the last work that used it, so that later uses
// can be ordered after that work. It is safe for concurrent use.
type Array struct {
	device *Device
	dtype  string
	shape  []int
	size   int
	// whole is the array that this array is a slice of, or nil.
	whole *Array
	// owners is outside mu, because a work's cleanups may release the array while one of its methods is running.
	owners refcount.Count

	mu     sync.Mutex
	buffer *Buffer
	// ready is the last work on the array, or nil.
	ready *Work
	// mirror is the host's view while the array is mapped, and writeBack is set if the host may write to that view.
	mirror    *Mirror
	writeBack bool
}

// NewArray takes size bytes from the pool. The array starts with one owner.
func (d *Device) NewArray(dtype string, shape []int, size int) (*Array, error) {
	if d.Closed() {
		return nil, d.named(ErrClosed)
	}
	buffer, err := d.Alloc(size)
	if err != nil {
		return nil, err
	}
	return &Array{device: d, dtype: dtype, shape: shape, size: size, buffer: buffer}, nil
}

// CanSlice reports whether the device's buffers are plain addresses, which [Array.Slice] needs.
func (d *Device) CanSlice() bool { return d.traits.Kind != OpenCL }

// Slice returns count items of the first axis as an array of their own, without copying. The array's work must have
// finished. The slice retains the whole array until its own last release.
func (a *Array) Slice(first, count int) *Array {
	a.Retain()
	whole := a.Buffer()
	itemBytes := a.size / a.shape[0]
	part := &Buffer{Handle: whole.Handle + uintptr(first*itemBytes), Size: count * itemBytes}
	if whole.Host != nil {
		part.Host = whole.Host[first*itemBytes:][:part.Size]
	}
	shape := append([]int{count}, a.shape[1:]...)
	return &Array{device: a.device, dtype: a.dtype, shape: shape, size: part.Size, whole: a, buffer: part}
}

// Item is [Array.Slice] for one item, without the first axis.
func (a *Array) Item(index int) *Array {
	item := a.Slice(index, 1)
	item.shape = item.shape[1:]
	return item
}

// Describe returns the arguments that the array was made with.
func (a *Array) Describe() (device *Device, dtype string, shape []int, size int) {
	return a.device, a.dtype, a.shape, a.size
}

// Buffer returns the array's memory, or nil after the last release.
func (a *Array) Buffer() *Buffer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.buffer
}

// Lend adds an owner, and returns the array's memory in the form that a frame's planes take. The contents are complete
// after ready, which may be nil. Lend refuses an array that is mapped for writing, since the contents are not final.
func (a *Array) Lend() (memory Memory, ready *Work, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.mirror != nil && a.writeBack {
		return Memory{}, nil, ErrMapped
	}
	if !a.owners.Retain() {
		return Memory{}, nil, errArrayReleased
	}
	switch a.device.traits.Kind {
	case CUDA:
		memory = DeviceMemory(a.device, a.buffer.Handle, a.size, nil)
	case OpenCL:
		borrowed := Buffer{Handle: a.buffer.Handle, Pointer: a.buffer.Pointer, Size: a.size}
		memory = ObjectMemory(a.device, &Object{Buffer: borrowed})
	default:
		memory = HostMemory(a.buffer.Host[:a.size:a.size])
	}
	return memory, a.ready, nil
}

// SetReady records the submitted work that fills a new array.
func (a *Array) SetReady(w *Work) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ready = w
}

// Ready returns the last work on the array, which may be nil.
func (a *Array) Ready() (*Work, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.owners.Live() {
		return nil, errArrayReleased
	}
	return a.ready, nil
}

// Usable returns an error if kernels may not use the array, because it is released or mapped.
func (a *Array) Usable() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.checkUnmapped()
}

// checkUnmapped is Usable for a caller that holds a.mu.
func (a *Array) checkUnmapped() error {
	switch {
	case !a.owners.Live():
		return errArrayReleased
	case a.mirror != nil:
		return ErrMapped
	}
	return nil
}

// follow orders w after the array's last work. Once w is the last work, nobody else may be left to wait for its
// predecessor, so w also takes on cleaning that up. The caller holds a.mu.
func (a *Array) follow(w *Work) {
	w.After(a.ready)
	w.Defer(a.ready.complete)
}

// submitNext adds commands to w, submits it after the array's last work, and makes w the last work. The caller holds
// a.mu.
func (a *Array) submitNext(w *Work, commands func(*Work)) error {
	a.follow(w)
	commands(w)
	a.ready = w
	return w.Submit()
}

// Clear queues the zeroing of the array.
func (a *Array) Clear() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkUnmapped(); err != nil {
		return err
	}
	return a.submitNext(a.device.Begin(), func(w *Work) {
		w.Do(func(q Queue) error { return q.Clear(a.buffer, a.size) })
	})
}

// SubmitOn adds commands that read or write arrays which may have other owners, and submits the work. The work is
// ordered after each array's last work, and then becomes its last work. Mapping an array, or releasing it for the last
// time, therefore waits for the commands.
//
// This keeps the arrays' memory valid without retaining them. If works retained the arrays that they read, two arrays
// that are each written from the other would keep each other alive for ever.
func (w *Work) SubmitOn(arrays []*Array, commands func(buffers map[*Array]*Buffer)) error {
	// Every caller locks the arrays in the order of their addresses, so that two calls cannot deadlock.
	arrays = slices.Compact(slices.SortedFunc(slices.Values(arrays), func(a, b *Array) int {
		return cmp.Compare(uintptr(unsafe.Pointer(a)), uintptr(unsafe.Pointer(b)))
	}))
	buffers := map[*Array]*Buffer{}
	for _, a := range arrays {
		a.mu.Lock()
		defer a.mu.Unlock()
		w.fail(a.checkUnmapped())
		a.follow(w)
		buffers[a] = a.buffer
	}
	if w.err == nil {
		commands(buffers)
	}
	if err := w.Submit(); err != nil {
		return err
	}
	for _, a := range arrays {
		a.ready = w
	}
	return nil
}

// Retain adds an owner. It panics after the last release, because the memory may belong to another array by then.
func (a *Array) Retain() {
	if !a.owners.Retain() {
		panic(fmt.Errorf("vidinfer: Retain of a tensor that is %w", ErrReleased))
	}
}

// Release removes an owner. The last release waits for the array's work, ends any mapping and recycles the memory.
// Releases after the last do nothing.
func (a *Array) Release() {
	if !a.owners.Release() {
		return
	}
	a.mu.Lock()
	buffer, mirror, ready := a.buffer, a.mirror, a.ready
	a.buffer, a.mirror, a.ready = nil, nil, nil
	a.mu.Unlock()

	ready.complete()
	if mirror != nil {
		mirror.Close()
	}
	if a.whole != nil {
		a.whole.Release()
	} else {
		a.device.Recycle(buffer)
	}
}
