package interop_test

import (
	"image"
	"image/color"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
)

func tensorOf(t *testing.T, device *interop.Device, contents []byte, shape ...int) *interop.Tensor {
	tensor, err := device.NewTensor(interop.U8, shape...)
	require.NoError(t, err)
	mapped, err := tensor.Map(interop.Write)
	require.NoError(t, err)
	copy(mapped, contents)
	require.NoError(t, tensor.Unmap())
	return tensor
}

// Nothing here waits between the two conversions, so only the frame's fence orders them.
func TestATensorsRowConvertsBackToItself(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		converter, err := convert.New(device)
		require.NoError(t, err)
		for _, spec := range []convert.Spec{
			{Width: 32, Layout: convert.NHWC},
			{Width: 21, Layout: convert.NHWC},
			{Width: 32, Layout: convert.NCHW},
			{Width: 21, Layout: convert.NCHW},
			{Width: 32, Layout: convert.NHWC, Channels: convert.Gray},
			{Width: 21, Layout: convert.NCHW, Channels: convert.Gray},
		} {
			spec.Height, spec.DType = 7, interop.U8
			tensor, err := converter.Convert(spec, noise(interop.NV12, 40, 10, 0), noise(interop.RGB24, 30, 9, 0))
			require.NoError(t, err)
			stamp := interop.Stamp{Source: "kernel", Number: 9}
			second, err := tensor.Frame(1, stamp)
			require.NoError(t, err)
			assert.Equal(t, stamp, second.Stamp)
			assert.Equal(t, image.Pt(spec.Width, spec.Height), second.Size())
			first, err := tensor.Frame(0, stamp)
			require.NoError(t, err)

			swapped, err := converter.Convert(spec, second, first)
			require.NoError(t, err)
			first.Release()
			second.Release()
			got, err := swapped.Float32s()
			require.NoError(t, err)
			want, err := tensor.Float32s()
			require.NoError(t, err)
			half := len(want) / 2
			assert.Equal(t, slices.Concat(want[half:], want[:half]), got, "%+v", spec)
			swapped.Release()
			tensor.Release()
		}
	})
}

func TestATensorsFrameOutlivesTheTensorAndItsDevice(t *testing.T) {
	for _, name := range devicetest.Names() {
		device, _, err := discover.Open(name)
		require.NoError(t, err)
		tensor := tensorOf(t, device, []byte{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2)
		frame, err := tensor.Frame(1, interop.Stamp{})
		require.NoError(t, err)
		tensor.Release()
		device.Close()

		clone, err := frame.Clone()
		require.NoError(t, err, name)
		assert.Equal(t, []int{5, 6, 7, 8}, samplesOf(clone), name)
		picture, err := convert.Image(frame, 0, 0)
		require.NoError(t, err, name)
		assert.Equal(t, color.RGBA{7, 7, 7, 255}, picture.At(0, 1), name)
		frame.Release()
		assert.ErrorIs(t, tensor.Wait(), interop.ErrReleased, name)
	}
}

func TestADecodedFrameCanBeReadAfterItsDeviceIsClosed(t *testing.T) {
	for _, name := range devicetest.Names() {
		device, _, err := discover.Open(name)
		require.NoError(t, err)
		var lastClone []int
		frame := decode(t, device, h264Clip(t), func(clone *interop.Frame) { lastClone = samplesOf(clone) })
		want, err := convert.Image(frame, 16, 0)
		require.NoError(t, err, name)
		device.Close()

		got, err := convert.Image(frame, 16, 0)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
		clone, err := frame.Clone()
		require.NoError(t, err, name)
		assert.True(t, slices.Equal(lastClone, samplesOf(clone)), name)
		frame.Release()
	}
}

func TestTensorsThatAFrameCannotShow(t *testing.T) {
	device := devicetest.Open(t, "go")
	for _, c := range []struct {
		dtype interop.DType
		shape []int
		row   int
		want  string
	}{
		{interop.F32, []int{1, 3, 4, 4}, 0, "want u8"},
		{interop.U8, nil, 0, "want NHWC or NCHW"},
		{interop.U8, []int{4, 4, 3}, 0, "want NHWC or NCHW"},
		{interop.U8, []int{1, 2, 4, 4}, 0, "want NHWC or NCHW"},
		{interop.U8, []int{1, 1, interop.MaxSide + 1}, 0, "sides must be"},
		{interop.U8, []int{2, 4, 4}, 2, "no row 2"},
		{interop.U8, []int{2, 4, 4}, -1, "no row -1"},
	} {
		tensor, err := device.NewTensor(c.dtype, c.shape...)
		require.NoError(t, err)
		_, err = tensor.Frame(c.row, interop.Stamp{})
		require.ErrorContains(t, err, c.want)
		tensor.Release()
	}

	tensor := tensorOf(t, device, nil, 1, 2, 2)
	_, err := tensor.Map(interop.Write)
	require.NoError(t, err)
	_, err = tensor.Frame(0, interop.Stamp{})
	require.ErrorIs(t, err, interop.ErrMapped)
	tensor.Release()
	_, err = tensor.Frame(0, interop.Stamp{})
	require.ErrorIs(t, err, interop.ErrReleased)
}
