package compute

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	errFull   = errors.New("out of memory")
	errBroken = errors.New("broken")

	incrementProgram = &Program{}
)

type fenceFunc func() error

func (f fenceFunc) Wait() error { return f() }

// increment queues the fake driver's kernel.
func increment(w *Work, buffer *Buffer, size int) {
	w.Run(incrementProgram, "increment", Grid{Threads: size}, buffer)
}

// incrementArray submits work that adds 1 to every byte of an array. Each cleanup is deferred on that work.
func incrementArray(t *testing.T, a *Array, cleanups ...func()) *Work {
	w := a.device.Begin()
	for _, cleanup := range cleanups {
		w.Defer(cleanup)
	}
	require.NoError(t, w.SubmitOn([]*Array{a}, func(buffers map[*Array]*Buffer) { increment(w, buffers[a], a.size) }))
	return w
}

// arrayOf returns an array whose contents are still on their way to the device.
func arrayOf(t *testing.T, device *Device, contents ...byte) *Array {
	a, err := device.NewArray("u8", []int{len(contents)}, len(contents))
	require.NoError(t, err)
	write(t, a, contents)
	return a
}

func write(t *testing.T, a *Array, contents []byte) {
	mapped, ready, err := a.StartMap(false, true)
	require.NoError(t, err)
	require.NoError(t, ready.Wait())
	copy(mapped, contents)
	require.NoError(t, a.Unmap())
}

func read(t *testing.T, a *Array) []byte {
	mapped, ready, err := a.StartMap(true, false)
	require.NoError(t, err)
	require.NoError(t, ready.Wait())
	contents := bytes.Clone(mapped)
	require.NoError(t, a.Unmap())
	return contents
}
