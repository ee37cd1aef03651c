package compute

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKernelsWaitForUploadsAndDownloadsWaitForKernels(t *testing.T) {
	device, _ := newFake(t)
	kernels := device.Begin()
	buffer := kernels.Upload(3, func(to []byte) { copy(to, []byte{1, 2, 3}) })
	increment(kernels, buffer, 3)
	require.NoError(t, kernels.Submit())
	assert.False(t, kernels.Done())

	download := device.BeginDownload()
	download.After(kernels)
	got, err := download.Fetch(buffer, 3)
	require.NoError(t, err)
	assert.Equal(t, []byte{2, 3, 4}, got)
	assert.True(t, kernels.Done())
	assert.Equal(t, 2, device.BuffersInUse(), "only waiting gives back a work's memory")
	require.NoError(t, kernels.Wait())
}

func TestEveryWaiterReturnsAfterTheCleanupsHaveRunOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device, fake := newFake(t)
		fake.busy = make(chan struct{})
		slowCleanup := make(chan struct{})
		var order []int
		w := device.Begin()
		w.Defer(func() { order = append(order, 1) })
		w.Defer(func() {
			<-slowCleanup
			order = append(order, 2)
		})
		require.NoError(t, w.Submit())

		var returned atomic.Int32
		for range 3 {
			go func() {
				assert.NoError(t, w.Wait())
				returned.Add(1)
			}()
		}
		for _, gate := range []chan struct{}{fake.busy, slowCleanup} {
			synctest.Wait()
			assert.Zero(t, returned.Load())
			assert.False(t, w.Done())
			close(gate)
		}
		synctest.Wait()
		assert.EqualValues(t, 3, returned.Load())
		assert.Equal(t, []int{2, 1}, order)
		assert.True(t, w.Done())
	})
}

func TestTheFirstFailureSkipsLaterCommandsAndIsInherited(t *testing.T) {
	device, _ := newFake(t)
	var ran []string
	w := device.Begin()
	require.NotNil(t, w.Scratch(8))
	w.Finally(func() error {
		ran = append(ran, "final")
		return errFull
	})
	w.Do(func(Queue) error { return errBroken })
	w.Do(func(Queue) error {
		ran = append(ran, "later")
		return nil
	})
	assert.Nil(t, w.Scratch(8))
	require.EqualError(t, w.Submit(), "fake: broken")
	assert.Equal(t, []string{"final"}, ran)
	assert.Zero(t, device.BuffersInUse(), "a failed Submit cleans up")
	require.ErrorIs(t, w.Wait(), errBroken)

	next := device.Begin()
	next.After(w)
	require.EqualError(t, next.Submit(), "fake: broken")
}

func TestAFailureOfAnyDriverCallIsReportedAndLeaksNothing(t *testing.T) {
	for _, call := range []string{"Upload", "After", "Launch", "Download", "Mark", "Wait"} {
		t.Run(call, func(t *testing.T) {
			device, fake := newFake(t)
			fake.failures[call] = errBroken
			w := device.Begin()
			buffer := w.Upload(4, func([]byte) {})
			increment(w, buffer, 4)
			err := w.Read(buffer, 4, func([]byte) { t.Error("a failed work's bytes were used") })
			require.EqualError(t, err, "fake: broken")
		})
	}
}

func TestAwaitBlocksTheHostOnlyIfTheDeviceCannotWait(t *testing.T) {
	device, _ := newFake(t)
	for name, c := range map[string]struct {
		fence       func(producer *Work) Waiter
		frameDevice *Device
		blocks      bool
	}{
		"own event":       {func(p *Work) Waiter { return Fence{p.done, 1} }, device, false},
		"own work":        {func(p *Work) Waiter { return p }, device, false},
		"other context":   {func(p *Work) Waiter { return Fence{p.done, 2} }, device, true},
		"frame on host":   {func(p *Work) Waiter { return p }, nil, true},
		"caller's waiter": {func(p *Work) Waiter { return fenceFunc(p.Wait) }, device, true},
	} {
		array := arrayOf(t, device, 0)
		producer := incrementArray(t, array)
		consumer := device.BeginDownload()
		consumer.Await(c.fence(producer), c.frameDevice)
		assert.Equal(t, c.blocks, producer.Done(), name)
		got, err := consumer.Fetch(array.Buffer(), 1)
		require.NoError(t, err)
		assert.Equal(t, []byte{1}, got, name)
		array.Release()
	}
}

func TestInterleavedWorksAcquireAGuardOnce(t *testing.T) {
	device, _ := newFake(t)
	var calls []string
	record := func(call string) func(Queue) error {
		return func(Queue) error {
			calls = append(calls, call)
			return nil
		}
	}
	guard := &Guard{Acquire: record("acquire"), Release: record("release")}
	first, second := device.Begin(), device.Begin()
	guard.Use(first)
	guard.Use(second)
	require.NoError(t, first.Submit())
	assert.Equal(t, []string{"acquire"}, calls)
	second.Do(func(Queue) error { return errBroken })
	require.Error(t, second.Submit())
	assert.Equal(t, []string{"acquire", "release"}, calls)
	require.NoError(t, first.Wait())
}

func TestCompilingDelaysOnlyThoseWhoWantThatProgram(t *testing.T) {
	device, fake := newFake(t)
	slow := &Program{}
	started, finish := make(chan struct{}), make(chan struct{})
	fake.build = func(program *Program) error {
		if program == slow {
			close(started) // A second compilation would panic here.
			<-finish
		}
		return nil
	}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			module, err := device.Build(slow)
			assert.NoError(t, err)
			assert.Same(t, slow, module)
		})
	}
	<-started
	array := arrayOf(t, device, 1)
	defer array.Release()
	incrementArray(t, array)
	assert.Equal(t, []byte{2}, read(t, array))
	assert.Equal(t, Download, device.Reach(&Device{}))
	close(finish)
	callers.Wait()
}

func TestAFailedCompilationIsTriedAgain(t *testing.T) {
	device, fake := newFake(t)
	fake.build = func(*Program) error { return errBroken }
	_, err := device.Build(incrementProgram)
	require.EqualError(t, err, "fake: broken")
	w := device.Begin()
	increment(w, w.Scratch(1), 1)
	require.EqualError(t, w.Submit(), "fake: broken")

	fake.build = nil
	_, err = device.Build(incrementProgram)
	require.NoError(t, err)
}
