package infer_test

import (
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// coordinateInference has a 60x40 frame in which each pixel's red is its x, and its green is its y.
func coordinateInference() *infer.Inference {
	frame := planes.Paint(interop.RGB24, 60, 40, 0, func(component, x, y int) int { return []int{x, y, 7}[component] })
	frame.ROI = image.Rect(10, 10, 30, 30)
	return &infer.Inference{Frame: frame}
}

func TestImageIsTheWholePicture(t *testing.T) {
	inference := coordinateInference()
	picture, err := inference.Image()
	require.NoError(t, err)
	assert.Equal(t, image.Rect(0, 0, 60, 40), picture.Bounds())
	assert.Equal(t, color.RGBA{50, 3, 7, 255}, picture.At(50, 3))

	inference.Release()
	assert.ErrorIs(t, inference.Frame.Validate(), interop.ErrReleased, "Image kept the frame")
}

func TestCropHasThePixelsThatTheBoxTouches(t *testing.T) {
	inference := coordinateInference()
	defer inference.Release()
	for box, want := range map[infer.Box]image.Rectangle{
		{4.5, 5.5, 20.1, 9}:        image.Rect(4, 5, 21, 9),
		{-9, 35, math.Inf(1), 100}: image.Rect(0, 35, 60, 40),
	} {
		crop, err := inference.Crop(box)
		require.NoError(t, err)
		assert.Equal(t, image.Rectangle{Max: want.Size()}, crop.Bounds())
		assert.Equal(t, color.RGBA{uint8(want.Min.X + 2), uint8(want.Min.Y + 1), 7, 255}, crop.At(2, 1))
	}
}

func TestImageAndCropSayWhatIsWrong(t *testing.T) {
	inference := coordinateInference()
	for _, box := range []infer.Box{{}, {5, 5, 5, 9}, {9, 9, 5, 5}, {math.NaN(), 0, 5, 5}} {
		_, err := inference.Crop(box)
		require.ErrorContains(t, err, "is empty")
	}
	_, err := inference.Crop(infer.Box{60, 0, 70, 10})
	require.ErrorContains(t, err, "outside the 60x40 picture")

	other := inference.Retain()
	inference.Release()
	_, err = inference.Image()
	require.ErrorIs(t, err, interop.ErrReleased)
	other.Frame.Release()
	_, err = other.Crop(infer.Box{0, 0, 5, 5})
	require.ErrorIs(t, err, interop.ErrReleased)

	_, err = new(infer.Inference).Image()
	require.ErrorContains(t, err, "no frame")
}
