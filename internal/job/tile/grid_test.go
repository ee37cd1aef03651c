package tile

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
)

func frameOf(width, height int) *interop.Frame {
	return &interop.Frame{Surface: interop.Surface{Width: width, Height: height}}
}

func cut(tb testing.TB, g Grid, frame *interop.Frame) []image.Rectangle {
	tb.Helper()
	tiles, err := g.Cut(frame)
	require.NoError(tb, err)
	return tiles
}

func TestTilesCoverTheRegionAndOverlap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		frame := frameOf(300+random.IntN(900), 300+random.IntN(900))
		frame.ROI = image.Rect(random.IntN(100), random.IntN(100), 200+random.IntN(1200), 200+random.IntN(1200))
		g := Grid{Size: image.Pt(160+random.IntN(500), 160+random.IntN(500)), Overlap: new(random.Float64() * maxOverlap)}
		region, tiles := frame.Region(), cut(t, g, frame)
		size := image.Pt(min(g.Size.X, region.Dx()), min(g.Size.Y, region.Dy()))
		if size == region.Size() {
			require.Empty(t, tiles)
			continue
		}
		require.Equal(t, region.Min, tiles[0].Min)
		require.Equal(t, region.Max, tiles[len(tiles)-1].Max)
		for i, tile := range tiles[1:] {
			require.Equal(t, size, tile.Size())
			if previous := tiles[i]; tile.Min.Y == previous.Min.Y {
				require.GreaterOrEqual(t, float64(previous.Max.X-tile.Min.X), *g.Overlap*float64(size.X))
			} else {
				require.GreaterOrEqual(t, float64(previous.Max.Y-tile.Min.Y), *g.Overlap*float64(size.Y))
			}
		}
	}
}

func TestTheDefaultSizeSuitsTheModelAndThePicture(t *testing.T) {
	for model, want := range map[image.Point]image.Point{
		{}: {640, 640}, {416, 416}: {640, 640}, {320, 192}: {640, 384}, {160, 160}: {320, 320}, {1280, 1280}: {1280, 1280},
	} {
		assert.Equal(t, want, cut(t, Grid{ModelSize: model}, frameOf(2560, 1440))[0].Size())
	}
	assert.Equal(t, 67, Grid{}.Runs(frameOf(3840, 2160)))
	assert.Equal(t, 1, Grid{}.Runs(frameOf(640, 480)))
	assert.InDelta(t, maxDefaultTiles-30, len(cut(t, Grid{}, frameOf(16000, 12000))), 30)
}

func TestTilesAreSquareWhenShown(t *testing.T) {
	frame := frameOf(1440, 1080)
	frame.PixelAspect = 4.0 / 3
	assert.Equal(t, image.Pt(480, 640), cut(t, Grid{}, frame)[0].Size())
	frame.Orientation.Transpose = true
	tiles := cut(t, Grid{}, frame)
	assert.Equal(t, image.Rect(440, 960, 1080, 1440), tiles[len(tiles)-1])
}

func TestAbsurdGridsAreRefused(t *testing.T) {
	_, err := Grid{Size: image.Pt(32, 32)}.Cut(frameOf(3840, 2160))
	require.ErrorContains(t, err, "makes 32026 tiles of 32x32")
	for _, g := range []Grid{
		{Size: image.Pt(640, 0)}, {Overlap: new(1.0)}, {Overlap: new(-0.1)}, {Overlap: new(math.NaN())},
	} {
		assert.Error(t, g.Validate())
	}
	assert.Empty(t, cut(t, Grid{Size: image.Pt(math.MaxInt, math.MaxInt)}, frameOf(3840, 2160)))
}
