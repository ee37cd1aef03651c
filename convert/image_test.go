package convert

import (
	"image"
	"image/color"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func gradient(component, x, y int) int { return 16 + (3*x+5*y+40*component)%220 }

func TestImageHasATensorsPixels(t *testing.T) {
	frame := paint(interop.P010, 64, 48, 8, func(c, x, y int) int { return 4 * gradient(c, x, y) })
	frame.Color.Transfer = interop.HLG
	frame.Orientation = interop.Orientation{Transpose: true, FlipX: true}
	frame.ROI = image.Rect(4, 6, 40, 50)
	want := values(t, devicetest.Open(t, "go"), Spec{Width: 20, Height: 30, DType: interop.U8, Layout: NHWC}, frame)

	picture, err := Image(frame, 20, 30)
	require.NoError(t, err)
	require.Equal(t, image.Rect(0, 0, 20, 30), picture.Rect)
	assert.True(t, picture.Opaque())
	for i, level := range want {
		require.InDelta(t, level, picture.Pix[i/3*4+i%3], 1, "element %d", i)
	}
}

func TestImageSizes(t *testing.T) {
	turned := interop.Orientation{Transpose: true}
	for _, c := range []struct {
		pixelAspect float64
		orientation interop.Orientation
		asked, want image.Point
	}{
		{want: image.Pt(64, 32)},
		{pixelAspect: 2, want: image.Pt(64, 32)},
		{orientation: turned, want: image.Pt(32, 64)},
		{asked: image.Pt(16, 0), want: image.Pt(16, 8)},
		{asked: image.Pt(0, 5), want: image.Pt(10, 5)},
		{pixelAspect: 2, asked: image.Pt(16, 0), want: image.Pt(16, 4)},
		{pixelAspect: 2, asked: image.Pt(1, 0), want: image.Pt(1, 1)},
		{pixelAspect: 2, orientation: turned, asked: image.Pt(4, 0), want: image.Pt(4, 16)},
	} {
		frame := paint(interop.NV12, 64, 32, 0, gradient)
		frame.PixelAspect, frame.Orientation = c.pixelAspect, c.orientation
		picture, err := Image(frame, c.asked.X, c.asked.Y)
		require.NoError(t, err)
		assert.Equal(t, c.want, picture.Rect.Size(), "%+v", c)
	}
}

func TestImageSaysWhatIsWrong(t *testing.T) {
	frame := paint(interop.NV12, 64, 32, 0, gradient)
	for _, size := range []image.Point{{-1, 0}, {4, -4}, {interop.MaxSide + 1, 1}, {0, interop.MaxSide}} {
		_, err := Image(frame, size.X, size.Y)
		require.ErrorContains(t, err, "sides must be", size)
	}
	_, err := Image(nil, 0, 0)
	require.ErrorContains(t, err, "nil")
	frame.Release()
	_, err = Image(frame, 0, 0)
	require.ErrorIs(t, err, interop.ErrReleased)
}

func TestImageFromManyGoroutines(t *testing.T) {
	var group sync.WaitGroup
	for n := range 8 {
		group.Go(func() {
			frame := flat(interop.RGB24, interop.Color{}, n, 100, 200)
			for side := 1; side < 20; side++ {
				picture, err := Image(frame, side, side)
				if assert.NoError(t, err) {
					assert.Equal(t, color.RGBA{uint8(n), 100, 200, 255}, picture.At(side-1, side-1))
				}
			}
		})
	}
	group.Wait()
	device, err := hostDevice()
	require.NoError(t, err)
	assert.Zero(t, device.BuffersInUse())
}

// BenchmarkTinyImage is what a filter for dark frames pays for each frame.
func BenchmarkTinyImage(b *testing.B) {
	frame := paint(interop.YUV420P, 1920, 1080, 0, gradient)
	for b.Loop() {
		_, err := Image(frame, 16, 16)
		require.NoError(b, err)
	}
}
