package compute

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnArraysUsesHappenInOrder(t *testing.T) {
	device, _ := newFake(t)
	array := arrayOf(t, device, 1, 2)
	defer array.Release()
	incrementArray(t, array)
	assert.Equal(t, []byte{2, 3}, read(t, array))
	require.NoError(t, array.Clear())
	incrementArray(t, array)
	assert.Equal(t, []byte{1, 1}, read(t, array))
	uploaded, downloaded := device.Traffic()
	assert.Equal(t, []int64{2, 4}, []int64{uploaded, downloaded})
}

func TestStartMapDoesNotWaitWhileAnotherGoroutineDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device, fake := newFake(t)
		array := arrayOf(t, device, 1)
		defer array.Release()
		fake.busy = make(chan struct{})
		kernel := incrementArray(t, array)
		go func() { assert.NoError(t, kernel.Wait()) }()
		synctest.Wait()

		_, _, err := array.StartMap(true, false)
		require.NoError(t, err)
		go func() { assert.NoError(t, array.Unmap()) }()
		synctest.Wait()

		mapped, ready, err := array.StartMap(true, false)
		require.NoError(t, err)
		assert.False(t, ready.Done())
		close(fake.busy)
		require.NoError(t, ready.Wait())
		assert.Equal(t, []byte{2}, mapped)
		synctest.Wait()
	})
}

func TestTheLastReleaseWaitsForTheDevice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device, fake := newFake(t)
		array, err := device.NewArray("u8", []int{1}, 1)
		require.NoError(t, err)
		fake.busy = make(chan struct{})
		incrementArray(t, array)
		array.Retain()
		array.Release()
		go array.Release()
		synctest.Wait()
		assert.Equal(t, 1, device.BuffersInUse())
		close(fake.busy)
		synctest.Wait()
		assert.Zero(t, device.BuffersInUse())
	})
}

// A work releases the frames that it read, and a frame may hold the last reference to an array that the work, or a
// later work, also used.
func TestAWorkMayReleaseAnArrayThatWaitsForIt(t *testing.T) {
	for name, finish := range map[string]func(reader, later *Work) error{
		"the reader is awaited": func(reader, _ *Work) error { return reader.Wait() },
		"the later is awaited":  func(_, later *Work) error { return later.Wait() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				device, _ := newFake(t)
				array := arrayOf(t, device, 1)
				_, _, err := array.Lend()
				require.NoError(t, err)
				reader := incrementArray(t, array, array.Release)
				later := incrementArray(t, array)
				array.Release()
				require.NoError(t, finish(reader, later))
				assert.Zero(t, device.BuffersInUse())
			})
		})
	}
}

func TestMisuseOfAnArray(t *testing.T) {
	device, _ := newFake(t)
	array := arrayOf(t, device, 1)
	submit := func() error {
		return device.Begin().SubmitOn([]*Array{array}, func(map[*Array]*Buffer) { t.Error("the commands ran") })
	}
	require.ErrorIs(t, array.Unmap(), ErrNotMapped)
	mapped, _, err := array.StartMap(true, true)
	require.NoError(t, err)
	require.NoError(t, array.Mapped(mapped))
	require.ErrorIs(t, array.Mapped([]byte{0}), ErrNotMapped)
	_, _, mapErr := array.StartMap(true, false)
	_, _, lendErr := array.Lend()
	for _, err := range []error{mapErr, lendErr, array.Clear(), array.Usable(), submit()} {
		require.ErrorIs(t, err, ErrMapped)
	}

	array.Release()
	array.Release()
	assert.Panics(t, array.Retain)
	assert.Nil(t, array.Buffer())
	_, _, mapErr = array.StartMap(true, false)
	_, _, lendErr = array.Lend()
	_, readyErr := array.Ready()
	for _, err := range []error{mapErr, lendErr, readyErr, array.Clear(), array.Unmap(), array.Mapped(mapped), submit()} {
		require.ErrorIs(t, err, ErrReleased)
	}
}

func TestAFailedMappingLeavesTheArrayUnmapped(t *testing.T) {
	device, fake := newFake(t)
	array := arrayOf(t, device, 1)
	defer array.Release()
	fake.failures["Download"] = errBroken
	_, _, err := array.StartMap(true, false)
	require.ErrorIs(t, err, errBroken)
	require.ErrorIs(t, array.Unmap(), ErrNotMapped)
}

func TestASliceKeepsTheWholeArray(t *testing.T) {
	device, _ := newFake(t)
	whole := arrayOf(t, device, 1, 2, 3, 4)
	read(t, whole) // Slice needs the contents to be complete.
	slice := whole.Slice(1, 2)
	whole.Release()
	other := arrayOf(t, device, 9, 9, 9, 9)
	assert.Equal(t, []byte{9, 9, 9, 9}, read(t, other))
	assert.Equal(t, []byte{2, 3}, read(t, slice))
	slice.Release()
	other.Release()
}

func TestWorksOnTheSameArraysInEitherOrderDoNotDeadlock(t *testing.T) {
	device, _ := newFake(t)
	a, b := arrayOf(t, device, 0), arrayOf(t, device, 0)
	defer a.Release()
	defer b.Release()
	var group sync.WaitGroup
	for _, arrays := range [][]*Array{{a, b}, {b, a}, {a, b, a}} {
		group.Go(func() {
			for i := range 50 {
				w := device.Begin()
				assert.NoError(t, w.SubmitOn(arrays, func(buffers map[*Array]*Buffer) { increment(w, buffers[a], 1) }))
				if i%7 == 0 {
					assert.NoError(t, w.Wait())
				}
			}
		})
	}
	group.Wait()
	assert.Equal(t, []byte{150}, read(t, a))
}

// modelArray is an array, and what the test expects of it.
type modelArray struct {
	*Array
	owners   int
	contents []byte
}

func TestRandomUsesKeepEveryArraysContentsAndLeakNothing(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			device, _ := newFake(t)
			random := rand.New(rand.NewPCG(seed, 0))
			var live []*modelArray
			for range 200 {
				if len(live) == 0 || random.IntN(6) == 0 {
					contents := bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(10000))
					added := &modelArray{arrayOf(t, device, contents...), 1, contents}
					for _, other := range live {
						require.NotSame(t, other.Buffer(), added.Buffer(), "one buffer has two owners")
					}
					live = append(live, added)
				}
				live[random.IntN(len(live))].useAtRandom(t, random)
				live = slices.DeleteFunc(live, func(m *modelArray) bool { return m.owners == 0 })
				if random.IntN(30) == 0 {
					device.Trim()
				}
			}
			device.Close()
			for _, m := range live {
				require.True(t, bytes.Equal(m.contents, read(t, m.Array)))
				for range m.owners {
					m.Release()
				}
			}
		})
	}
}

func (m *modelArray) useAtRandom(t *testing.T, random *rand.Rand) {
	switch random.IntN(9) {
	case 0:
		m.Retain()
		m.owners++
	case 1, 2:
		m.Release()
		m.owners--
	case 3:
		require.NoError(t, m.Clear())
		clear(m.contents)
	case 4, 5:
		incrementArray(t, m.Array)
		for i := range m.contents {
			m.contents[i]++
		}
	case 6:
		m.contents[random.IntN(len(m.contents))]++
		write(t, m.Array, m.contents)
	case 7:
		require.True(t, bytes.Equal(m.contents, read(t, m.Array)))
	case 8: // Nobody waits for this mapping's download.
		_, _, err := m.StartMap(true, false)
		require.NoError(t, err)
		if m.owners > 1 {
			require.NoError(t, m.Unmap())
		}
		m.Release()
		m.owners--
	}
}
