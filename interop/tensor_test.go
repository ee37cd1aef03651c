package interop_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/interop/opencl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func filled(t *testing.T, device *interop.Device, value byte) *interop.Tensor {
	tensor, err := device.NewTensor(interop.U8, 2, 3, 500)
	require.NoError(t, err)
	data, err := tensor.Map(interop.Write)
	require.NoError(t, err)
	copy(data, bytes.Repeat([]byte{value}, len(data)))
	require.NoError(t, tensor.Unmap())
	return tensor
}

func requireFilled(t *testing.T, tensor *interop.Tensor, value byte) {
	mapping, err := tensor.StartMap(interop.Read)
	require.NoError(t, err)
	data, err := mapping.Bytes()
	require.NoError(t, err)
	require.True(t, mapping.Ready())
	require.Equal(t, bytes.Repeat([]byte{value}, 3000), data)
	require.NoError(t, tensor.Unmap())
	_, err = mapping.Bytes()
	require.ErrorIs(t, err, interop.ErrNotMapped)
}

func TestWriteReadAndClear(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		a, b := filled(t, device, 7), filled(t, device, 9)
		defer a.Release()
		defer b.Release()
		assert.Equal(t, []int{2, 3, 500}, a.Shape())
		assert.Equal(t, []int{1500, 500, 1}, a.Strides())
		requireFilled(t, a, 7)
		require.NoError(t, a.Clear())
		requireFilled(t, a, 0)
		requireFilled(t, b, 9)
	})
}

func TestMemoryIsReusedOnlyAfterTheLastRelease(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		handle := func(tensor *interop.Tensor) uintptr {
			defer tensor.Release()
			h, err := tensor.Handle()
			require.NoError(t, err)
			return h
		}
		kept := filled(t, device, 1).Retain()
		first := handle(kept)
		assert.NotEqual(t, first, handle(filled(t, device, 2)))
		requireFilled(t, kept, 1)
		kept.Release()
		assert.Equal(t, first, handle(filled(t, device, 3)))
	})
}

func TestMisuseIsAnError(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		tensor := filled(t, device, 1)
		require.ErrorIs(t, tensor.Unmap(), interop.ErrNotMapped)
		_, err := tensor.Map(0)
		require.ErrorContains(t, err, "access")
		_, err = tensor.Map(interop.ReadWrite)
		require.NoError(t, err)
		_, err = tensor.Map(interop.Read)
		require.ErrorIs(t, err, interop.ErrMapped)
		require.ErrorIs(t, tensor.Clear(), interop.ErrMapped)

		tensor.Release()
		assert.PanicsWithError(t, "vidinfer: Retain of a tensor that is already released", func() { tensor.Retain() })
		tensor.Release()
		_, mapErr := tensor.Map(interop.Read)
		_, handleErr := tensor.Handle()
		for _, err := range []error{mapErr, handleErr, tensor.Unmap(), tensor.Clear(), tensor.Wait()} {
			require.ErrorIs(t, err, interop.ErrReleased)
		}

		for _, shape := range [][]int{{0}, {-1, 3}, {1 << 40, 1 << 40}} {
			_, err := device.NewTensor(interop.F32, shape...)
			require.ErrorContains(t, err, "shape")
		}
		_, err = device.NewTensor("f128", 1)
		require.ErrorContains(t, err, "f128")
	})
}

func TestATensorOutlivesItsDevice(t *testing.T) {
	for _, name := range devicetest.Names() {
		device, _, err := discover.Open(name)
		require.NoError(t, err)
		tensor := filled(t, device, 5)
		device.Close()
		device.Close()
		_, err = device.NewTensor(interop.U8, 1)
		require.ErrorIs(t, err, interop.ErrClosed)
		requireFilled(t, tensor, 5)
		tensor.Release()
	}
}

func TestAdoptingAContext(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, owner *interop.Device) {
		var adopt func(context uintptr) (*interop.Device, error)
		switch owner.Kind() {
		case interop.CUDA:
			adopt = cuda.Adopt
		case interop.OpenCL:
			adopt = opencl.Adopt
		default:
			t.Skip("the device has no context")
		}
		_, err := adopt(0)
		require.Error(t, err)
		guest, err := adopt(owner.Context())
		require.NoError(t, err)
		assert.Equal(t, owner.Context(), guest.Context())
		assert.Equal(t, owner.Model(), guest.Model())
		for _, device := range []*interop.Device{guest, owner} {
			tensor := filled(t, device, 4)
			requireFilled(t, tensor, 4)
			tensor.Release()
			guest.Close() // which must leave the owner's context alive
		}
	})
}

func TestFloat32s(t *testing.T) {
	assert.Equal(t, []float32{255}, interop.U8.Float32s([]byte{255}))
	assert.Equal(t, []float32{1, -2}, interop.F16.Float32s([]byte{0x00, 0x3C, 0x00, 0xC0}))
	assert.Equal(t, []float32{1.5}, interop.BF16.Float32s([]byte{0xC0, 0x3F}))
	assert.Equal(t, []float32{0.5}, interop.F32.Float32s([]byte{0, 0, 0, 0x3F}))
}
