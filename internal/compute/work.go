package compute

import (
	"fmt"
	"slices"
	"sync"
)

// Work is a run of commands on a device, together with everything that must outlive them.
//
// One goroutine adds the commands and calls Submit. After that, any goroutine may call Wait, and at least one must,
// because waiting is what releases the work's memory and frames. The first failure turns later commands into no-ops,
// and both Submit and Wait return it.
type Work struct {
	device *Device
	// queue is nil if the device's resources had been freed before the work began.
	queue Queue
	// finalCommands run at Submit, after all the other commands.
	finalCommands []func() error
	// cleanups run once the device has finished, from last to first.
	cleanups []func()
	// done completes after the commands. It is freed when the phase reaches cleaningUp.
	done Event

	// mu guards phase, and err once the work is submitted. It is never held while waiting for the device.
	mu           sync.Mutex
	phaseChanged sync.Cond
	phase        phase
	err          error
}

// phase is how far a work has come. The first goroutine that waits takes the work through the phases, in order.
type phase int

const (
	unawaited phase = iota
	awaitingDevice
	cleaningUp
	finished
)

// Begin starts work on the kernel queue, which orders it after all the work that was submitted there before.
func (d *Device) Begin() *Work { return d.begin(d.kernels) }

// BeginDownload starts work on the download queue, which runs beside the kernel queue.
func (d *Device) BeginDownload() *Work { return d.begin(d.downloads) }

func (d *Device) begin(queue Queue) *Work {
	w := &Work{device: d}
	w.phaseChanged.L = &w.mu
	if err := d.Hold(); err != nil {
		w.err = err
		return w
	}
	w.queue = queue
	w.Defer(d.Drop)
	return w
}

// Do runs a command, unless an earlier command has failed.
func (w *Work) Do(command func(Queue) error) {
	if w.err == nil {
		w.fail(command(w.queue))
	}
}

// fail records err if it is the work's first failure. It ignores nil.
func (w *Work) fail(err error) {
	if w.err == nil && err != nil {
		w.err = w.device.named(err)
	}
}

// Err returns the first failure so far. It is for the goroutine that adds the commands, before Submit.
func (w *Work) Err() error { return w.err }

// Defer runs cleanup once the device has finished the work, even if the work failed. Later calls run first.
func (w *Work) Defer(cleanup func()) { w.cleanups = append(w.cleanups, cleanup) }

// Finally adds a command that runs after all the other commands, even if one of them fails.
func (w *Work) Finally(command func() error) { w.finalCommands = append(w.finalCommands, command) }

// After orders the later commands after other work, which must have been submitted in the same context, and inherits
// its failure. After does not wait. It ignores nil.
func (w *Work) After(other *Work) {
	if other == nil || w.err != nil {
		return
	}
	// The lock keeps the other work's event from being freed meanwhile.
	other.mu.Lock()
	defer other.mu.Unlock()
	switch {
	case other.err != nil:
		w.err = other.err
	case other.phase < cleaningUp:
		w.fail(w.queue.After(other.done))
	}
}

// Waiter is a point in a producer's work. It has the method of interop.Fence.
type Waiter interface{ Wait() error }

// Fence is a caller's event. A queue of the event's context can wait for it without blocking the host.
type Fence struct {
	Event
	Context uintptr
}

// Await orders the later commands after a frame's fence. The frame lies on the given device, or on the host if that is
// nil. If the fence and the frame both belong to the work's context, the device waits. Otherwise Await blocks, because
// the host may have to read the frame in order to upload it.
func (w *Work) Await(fence Waiter, frameDevice *Device) {
	context := w.device.traits.Context
	if frameDevice != nil && frameDevice.traits.Context == context {
		if event, ok := fence.(Fence); ok && event.Context == context {
			w.Do(func(q Queue) error { return q.After(event.Event) })
			return
		}
		if producer, ok := fence.(*Work); ok && producer.device.traits.Context == context {
			w.After(producer)
			return
		}
	}
	w.Do(func(Queue) error { return waitOnHost(fence) })
}

func waitOnHost(fence Waiter) error {
	if err := fence.Wait(); err != nil {
		return fmt.Errorf("waiting for a frame's fence: %w", err)
	}
	return nil
}

// Borrow takes a buffer from a pool until the work has finished. It returns nil if the work has failed.
func (w *Work) Borrow(pool *Pool, size int) *Buffer {
	if w.err != nil {
		return nil
	}
	buffer, err := pool.Get(size)
	if err != nil {
		w.fail(err)
		return nil
	}
	w.Defer(func() { pool.Put(buffer) })
	return buffer
}

// Scratch borrows device memory until the work has finished. It returns nil if the work has failed.
func (w *Work) Scratch(size int) *Buffer { return w.Borrow(w.device.memory, size) }

// Upload returns scratch memory that holds the bytes that fill writes. Any copy to the device runs on the upload
// queue, and the work's later commands wait for it.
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

// Launch queues a kernel of a compiled program.
func (w *Work) Launch(module Module, kernel string, grid Grid, args ...any) {
	w.Do(func(q Queue) error { return q.Launch(module, kernel, grid, args) })
}

// Run queues a kernel of a program, and first compiles the program if this is its first use.
func (w *Work) Run(program *Program, kernel string, grid Grid, args ...any) {
	w.Do(func(q Queue) error {
		module, err := w.device.modules.get(w.device.driver, program)
		if err != nil {
			return err
		}
		return q.Launch(module, kernel, grid, args)
	})
}

// Submit ends the commands. If Submit returns an error, the work has already been waited for and cleaned up.
func (w *Work) Submit() error {
	if w.queue != nil {
		for _, command := range w.finalCommands {
			w.fail(command())
		}
		// A failed work needs its event too, because the commands before the failure still use its memory.
		done, err := w.queue.Mark()
		w.done = done
		w.fail(err)
	}
	// The cpu device has finished by now. Cleaning up at once lets the next work reuse the scratch memory while that
	// is still in the processor's cache.
	if w.err != nil || w.device.traits.Kind == CPU {
		return w.Wait()
	}
	return nil
}

// Done reports whether Wait would return at once. Nil work is done.
func (w *Work) Done() bool {
	if w == nil {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.phase == unawaited {
		return w.done.Done()
	}
	return w.phase == finished
}

// Wait blocks until the device has finished the work, and everything that the work held has been released. It may be
// repeated. Nil work is finished.
func (w *Work) Wait() error {
	if w == nil {
		return nil
	}
	w.complete()
	return w.waitForPhase(finished)
}

// complete blocks until the device has finished the work. The first caller also runs the cleanups, and later callers
// do not wait for those. A cleanup can therefore call complete on any work, even its own, where Wait would deadlock.
// That happens when a work releases a frame that holds the last reference to an array. complete ignores nil work.
func (w *Work) complete() {
	if w == nil {
		return
	}
	if !w.claim() {
		_ = w.waitForPhase(cleaningUp) // Only Wait reports the failure.
		return
	}
	defer w.advance(finished, nil)

	var err error
	if w.done != nil {
		err = w.done.Wait()
	}
	w.advance(cleaningUp, err)
	if w.done != nil {
		w.done.Free()
	}
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
	w.cleanups, w.finalCommands = nil, nil
}

// claim reports whether the caller is the first to wait for the work.
func (w *Work) claim() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.phase != unawaited {
		return false
	}
	w.phase = awaitingDevice
	return true
}

func (w *Work) advance(to phase, failure error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(failure)
	w.phase = to
	w.phaseChanged.Broadcast()
}

// waitForPhase blocks until the work has reached a phase, and returns the work's failure.
func (w *Work) waitForPhase(wanted phase) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.phase < wanted {
		w.phaseChanged.Wait()
	}
	return w.err
}
