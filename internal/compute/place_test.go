package compute

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// twoRows is a region of two rows of three bytes.
func twoRows(memory Memory, offset, pitch int) Region {
	region := PlaneRegion(pixel.Layouts["gray"], 0, 3, 2)
	region.Memory, region.Offset, region.Pitch = memory, offset, pitch
	return region
}

func TestHostRegionsAreUploadedOnceAndAligned(t *testing.T) {
	device, fake := newFake(t)
	memory := HostMemory([]byte{0, 1, 2, 3, 4, 5, 6, 7, 8})
	w := device.Begin()
	places := w.Place([]Region{twoRows(memory, 1, 4), twoRows(memory, 0, 3), twoRows(memory, 1, 4)})
	require.NoError(t, w.Submit())
	require.NoError(t, w.Wait())

	assert.Equal(t, places[0], places[2])
	for i, want := range [][]byte{{5, 6, 7}, {3, 4, 5}} {
		assert.False(t, places[i].Loose)
		assert.Zero(t, places[i].Offset%Alignment)
		assert.Equal(t, want, fake.bytesAt(uintptr(places[i].Offset)+uintptr(places[i].Pitch), 3), "second row")
	}
	uploaded, _ := device.Traffic()
	assert.EqualValues(t, 4*places[0].Pitch, uploaded)
}

func TestPicturesAreGroupedByTheKernelThatCanReadThem(t *testing.T) {
	device, _ := newFake(t)
	memory := DeviceMemory(device, 4096, 64, nil)
	image := ObjectMemory(device, &Object{Image: &Image{Bits: 8}})
	w := device.Begin()
	sources, readers := w.PlaceAll([][]Region{
		{twoRows(memory, 0, 8)},
		{twoRows(memory, 1, 8)},
		{twoRows(memory, 16, 8), twoRows(memory, 32, 8)},
		{twoRows(image, 0, 0)},
		{twoRows(DeviceMemory(device, 4096, 11, nil), 0, 8)}, // A whole load of the last row would overrun.
	})
	require.NoError(t, w.Submit())
	require.NoError(t, w.Wait())

	got := map[Variant][]int{}
	for _, reader := range readers {
		got[reader.Variant] = reader.Pictures
	}
	assert.Equal(t, map[Variant][]int{Plain: {0, 2}, AnyBuffer: {1, 4}, Images: {3}}, got)
	assert.EqualValues(t, 4096+32, sources[2][1].origin)
}

func TestAnotherContextsMemoryIsRefused(t *testing.T) {
	device, _ := newFake(t)
	other := &Device{traits: Traits{Name: "other", Context: 2}}
	w := device.Begin()
	w.Place([]Region{twoRows(DeviceMemory(other, 4096, 64, nil), 0, 8)})
	require.EqualError(t, w.Submit(), "fake: cannot read a surface on other")
}

func TestCopyToHostWaitsForTheReadyEventAndTheFence(t *testing.T) {
	device, _ := newFake(t)
	array := arrayOf(t, device, 0, 1, 2, 3, 4, 5, 6, 7)
	defer array.Release()
	read(t, array)
	// The producers have queues of their own, as decoders do.
	produce := func() Event {
		queue := &fakeQueue{driver: device.driver.(*fakeDriver)}
		require.NoError(t, queue.Launch(nil, "increment", Grid{Threads: 8}, []any{array.Buffer()}))
		event, err := queue.Mark()
		require.NoError(t, err)
		t.Cleanup(event.Free)
		return event
	}
	region := twoRows(DeviceMemory(device, array.Buffer().Handle, 8, produce()), 1, 4)
	got := make([]byte, 8)
	require.NoError(t, region.CopyToHost(got, 5, Fence{produce(), 1}))
	assert.Equal(t, []byte{3, 4, 5, 0, 0, 7, 8, 9}, got)
}
