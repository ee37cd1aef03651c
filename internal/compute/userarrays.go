package compute

import (
	"cmp"
	"slices"
	"unsafe"
)

// Usable reports an array that is released or mapped.
func (a *Array) Usable() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.check(false)
}

// SubmitOn submits commands that read or write arrays which others may hold too. The work comes after each array's
// last work and then takes its place, so mapping an array, or its last release, waits for the commands.
//
// That keeps the arrays' memory without retaining them. If works retained what they read, two arrays that are each
// written from the other would keep each other for ever.
func (w *Work) SubmitOn(arrays []*Array, commands func(buffers map[*Array]*Buffer)) error {
	// One order of locking for everybody.
	arrays = slices.Compact(slices.SortedFunc(slices.Values(arrays), func(a, b *Array) int {
		return cmp.Compare(uintptr(unsafe.Pointer(a)), uintptr(unsafe.Pointer(b)))
	}))
	buffers := map[*Array]*Buffer{}
	for _, a := range arrays {
		a.mu.Lock()
		defer a.mu.Unlock()
		previous := a.ready
		w.fail(a.check(false))
		w.After(previous)
		w.Defer(func() { _ = previous.Wait() }) // After has passed its failure on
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
