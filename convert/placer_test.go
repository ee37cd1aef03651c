package convert

import (
	"image"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

type placeAt Placement

func (p placeAt) Place(_, _ image.Point) Placement { return Placement(p) }

func TestKernelsCropAndPadAsAPlacerSays(t *testing.T) {
	spec := Spec{
		Width: 2, Height: 2, DType: interop.U8, PadColor: []float64{1, 2, 3},
		Placer: placeAt{Corner: image.Pt(-1, 1), Width: 4, Height: 1},
	}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		want := []float32{1, 1, 20, 30, 2, 2, 20, 30, 3, 3, 20, 30}
		assert.Equal(t, want, values(t, device, spec, grey(4, 10, 20, 30, 40)))
	})
}

func TestAnEdgeMayFallBetweenPixels(t *testing.T) {
	// Each of the three cells is 2.5 samples wide, so they are centred on samples 0.75, 3.25 and 5.75.
	spec := Spec{Width: 3, Height: 1, NoAntialias: true, Placer: placeAt{Width: 3.2, Height: 1}}
	rising, falling := []int{0, 10, 20, 30, 40, 50, 60, 70}, []int{70, 60, 50, 40, 30, 20, 10, 0}
	for orientation, frame := range map[interop.Orientation]*interop.Frame{
		{}:                             grey(8, rising...),
		{FlipX: true}:                  grey(8, falling...),
		{Transpose: true}:              grey(1, rising...),
		{Transpose: true, FlipX: true}: grey(1, falling...),
	} {
		frame.Orientation = orientation
		assert.InDeltaSlice(t, []float64{7.5, 32.5, 57.5}, levels(t, spec, frame), 1e-3, orientation)
		x, y := spec.Geometry(frame).ToPicture(3.2, 1)
		assert.InDeltaSlice(t, []float64{8, 1}, []float64{x, y}, 1e-9)
	}
}

func TestGaussianBlursAndThenSamples(t *testing.T) {
	// Shrinking by 3 blurs with a sigma of 1, whose weights at distances 0 and 3 are 0.399 and 0.0044.
	impulse := grey(15, 0, 0, 0, 0, 0, 0, 0, 250, 0, 0, 0, 0, 0, 0, 0)
	got := levels(t, Spec{Width: 5, Height: 1, Filter: Gaussian}, impulse)
	assert.InDeltaSlice(t, []float64{0, 1.11, 99.76, 1.11, 0}, got, 0.01)
}

func TestBadPlacementsAndPadColoursAreErrors(t *testing.T) {
	converter, err := New(devicetest.Open(t, "go"))
	require.NoError(t, err)
	for _, placer := range []placeAt{{}, {Width: math.NaN(), Height: 1}, {Corner: image.Pt(1, 0), Width: 1, Height: 1}} {
		_, err := converter.Convert(Spec{Placer: placer}, grey(1, 0))
		require.ErrorContains(t, err, "want some of it in the 1x1 tensor")
	}
	for _, color := range [][]float64{{1, 2}, {256}, {math.NaN()}} {
		assert.ErrorContains(t, Spec{PadColor: color}.Validate(), "pad colour")
	}
}
