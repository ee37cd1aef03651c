package compute

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCloseWaitsForLiveArraysAndWork(t *testing.T) {
	device, fake := newFake(t)
	array := arrayOf(t, device, 1)
	work := device.Begin()
	require.NoError(t, work.Submit())
	device.Close()
	device.Close()

	_, err := device.NewArray("u8", []int{1}, 1)
	require.ErrorIs(t, err, ErrClosed)
	incrementArray(t, array)
	assert.Equal(t, []byte{2}, read(t, array))
	array.Release()
	assert.False(t, fake.closed)
	require.NoError(t, work.Wait())
	assert.True(t, fake.closed)

	_, allocErr := device.Alloc(1)
	_, buildErr := device.Build(incrementProgram)
	late := device.Begin()
	_, fetchErr := late.Fetch(late.Scratch(1), 1)
	for _, err := range []error{allocErr, buildErr, fetchErr, device.Hold()} {
		require.EqualError(t, err, "fake: the device is closed")
	}
}

func TestAFailedNewDeviceClosesTheDriver(t *testing.T) {
	fake := &fakeDriver{t: t, failures: map[string]error{"NewQueue": errBroken}}
	_, err := NewDevice(fake, Traits{Name: "fake"})
	require.EqualError(t, err, "fake: broken")
	assert.True(t, fake.closed)
	assert.Zero(t, fake.queues)
}

type fakeDecoderCache struct{ trims, closes int }

func (c *fakeDecoderCache) Trim()  { c.trims++ }
func (c *fakeDecoderCache) Close() { c.closes++ }

func TestAFullDeviceFreesIdleBuffersAndDecoders(t *testing.T) {
	device, fake := newFake(t)
	fake.capacity = 1 << 20
	cache := &fakeDecoderCache{}
	device.DecoderCache(cache)
	assert.Same(t, cache, device.DecoderCache(&fakeDecoderCache{}))
	small, err := device.Alloc(1 << 10)
	require.NoError(t, err)
	device.Recycle(small)

	large, err := device.Alloc(1 << 20)
	require.NoError(t, err)
	assert.Equal(t, 1, cache.trims)
	_, err = device.Alloc(1)
	require.EqualError(t, err, "fake: allocating 1 bytes: out of memory")
	device.Recycle(large)
	device.Close()
	assert.Equal(t, 1, cache.closes)
}
