package compute

import (
	"fmt"
	"slices"
	"sync"
)

// Work is a run of commands on a device, with everything that must outlive them.
//
// One goroutine adds commands and calls Submit; after that any may call Wait, and one must. The first failure
// turns later commands into no-ops, and is returned by Submit and Wait.
type Work struct {
	device  *Device
	queue   Queue
	err     error
	cleanup []func()
	// finishers run just before the work is marked.
	finishers []func() error

	mu       sync.Mutex
	done     Event
	finished bool
}

// Begin starts work on the kernel queue, which orders it after all work submitted there before.
func (d *Device) Begin() *Work { return d.begin(d.kernels) }

// BeginDownload starts work that overlaps the kernel queue.
func (d *Device) BeginDownload() *Work { return d.begin(d.downloads) }

func (d *Device) begin(queue Queue) *Work {
	w := &Work{device: d}
	if w.err = d.Hold(); w.err == nil {
		w.queue = queue
		w.Defer(d.Drop)
	}
	return w
}

// Do runs a command unless an earlier one has failed.
func (w *Work) Do(command func(Queue) error) {
	if w.err != nil {
		return
	}
	if err := command(w.queue); err != nil {
		w.err = fmt.Errorf("%s: %w", w.device.traits.Name, err)
	}
}

// Err returns the first failure so far.
func (w *Work) Err() error { return w.err }

// Defer runs release once the device has finished the work. Later calls run first.
func (w *Work) Defer(release func()) { w.cleanup = append(w.cleanup, release) }

// Finally adds a command that comes after all the others, even if one of those fails.
func (w *Work) Finally(command func() error) { w.finishers = append(w.finishers, command) }

// After orders the commands to come after other work on the same device, and inherits its failure.
func (w *Work) After(other *Work) {
	if other == nil {
		return
	}
	other.mu.Lock()
	defer other.mu.Unlock()
	switch {
	case w.err == nil && other.err != nil:
		w.err = other.err
	case !other.finished:
		w.Do(func(q Queue) error { return q.After(other.done) })
	}
}

// Await orders the commands to come after a fence on memory of some device, or of the host if that is nil.
func (w *Work) Await(fence interface{ Wait() error }, memory *Device) {
	w.Do(func(q Queue) error {
		context := w.device.traits.Context
		if own, ok := fence.(Fence); ok && own.Context == context && memory != nil && memory.traits.Context == context {
			return q.After(own.Event)
		}
		if err := fence.Wait(); err != nil {
			return fmt.Errorf("waiting for a frame's fence: %w", err)
		}
		return nil
	})
}

// Borrow takes a buffer from a pool until the work has finished. It returns nil after a failure.
func (w *Work) Borrow(pool *Pool, size int) (buffer *Buffer) {
	w.Do(func(Queue) (err error) {
		if buffer, err = pool.Get(size); err == nil {
			w.Defer(func() { pool.Put(buffer) })
		}
		return err
	})
	return buffer
}

// Scratch borrows device memory.
func (w *Work) Scratch(size int) *Buffer { return w.Borrow(w.device.memory, size) }

// Upload returns borrowed device memory with the bytes that fill writes.
func (w *Work) Upload(size int, fill func([]byte)) *Buffer {
	buffer := w.Scratch(size)
	if w.err != nil {
		return nil
	}
	if buffer.Host != nil {
		fill(buffer.Host[:size])
		return buffer
	}
	pinned := w.Borrow(w.device.pinned, size)
	w.Do(func(q Queue) error {
		fill(pinned.Host[:size])
		if err := w.device.uploads.Upload(buffer, pinned, size); err != nil {
			return err
		}
		uploaded, err := w.device.uploads.Mark()
		if err != nil {
			return err
		}
		w.Defer(uploaded.Free)
		return q.After(uploaded)
	})
	return buffer
}

// Launch queues a kernel.
func (w *Work) Launch(module Module, kernel string, grid Grid, args ...any) {
	w.Do(func(q Queue) error { return q.Launch(module, kernel, grid, args) })
}

// Submit ends the commands. If it fails, the work is already cleaned up.
func (w *Work) Submit() error {
	if w.queue != nil {
		for _, finish := range w.finishers {
			w.fail(finish())
		}
		// Mark after a failure too: what was queued before it still uses the memory.
		done, err := w.queue.Mark()
		w.done = done
		w.fail(err)
	}
	// The cpu device has finished by now. Its scratch memory then serves the next work while it is still in the cache.
	if w.err != nil || w.device.traits.Kind == CPU {
		return w.Wait()
	}
	return nil
}

func (w *Work) fail(err error) {
	if w.err == nil && err != nil {
		w.err = fmt.Errorf("%s: %w", w.device.traits.Name, err)
	}
}

// Done reports whether Wait would return at once. Nil work is done.
func (w *Work) Done() bool {
	if w == nil {
		return true
	}
	if !w.mu.TryLock() {
		return false
	}
	defer w.mu.Unlock()
	return w.finished || w.done.Done()
}

// Wait blocks until the device has finished the work, and releases what it held. It may be repeated.
func (w *Work) Wait() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished {
		return w.err
	}
	w.finished = true
	if w.done != nil {
		w.fail(w.done.Wait())
		w.done.Free()
	}
	for _, release := range slices.Backward(w.cleanup) {
		release()
	}
	w.cleanup, w.finishers = nil, nil
	return w.err
}
