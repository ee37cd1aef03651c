package sampling

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/source"
)

func steady(frames int) source.Timeline {
	return source.Timeline{Frames: frames, Time: func(n int) time.Duration { return time.Duration(n) * time.Second / 25 }}
}

func selected(t *testing.T, r Recipe, number int, s source.Selection, timeline source.Timeline) source.Selection {
	t.Helper()
	selection, err := r.Draw(number, convert.Spec{}).Select(s, timeline)
	require.NoError(t, err)
	return selection
}

func TestEveryStartIsAsLikelyAsAnother(t *testing.T) {
	window := source.Selection{Start: 70 * time.Millisecond, End: 480 * time.Millisecond, Every: 2} // frames 2 to 11
	counts := map[int]int{}
	for number := range 2000 {
		counts[steady(50).Search(selected(t, Recipe{Length: 4}, number, window, steady(50)).Start)]++
	}
	assert.InDeltaMapValues(t, map[int]int{2: 500, 3: 500, 4: 500, 5: 500}, counts, 70)

	_, err := Recipe{Length: 1}.Draw(0, convert.Spec{}).Select(source.Selection{Start: time.Hour}, steady(50))
	assert.ErrorIs(t, err, source.ErrSelection)
}

func TestEachSegmentGivesOneFrame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for number := range 500 {
		frames, length := 1+random.IntN(60), 1+random.IntN(16)
		recipe := Recipe{Length: length, Segments: true, Views: random.IntN(3)}
		got := selected(t, recipe, number, source.Selection{}, steady(frames)).Frames
		require.Len(t, got, length)
		for k, frame := range got {
			require.True(t, frame >= k*frames/length && frame <= (k+1)*frames/length && frame < frames, got)
		}
		require.True(t, slices.IsSorted(got), got)
		if frames >= length {
			require.Len(t, slices.Compact(got), length)
		}
	}
	middles := selected(t, Recipe{Length: 3, Segments: true, Views: 1}, 7, source.Selection{}, steady(100))
	assert.Equal(t, []int{16, 50, 83}, middles.Frames)
}

func TestStartsAtARateAreSpreadOverTime(t *testing.T) {
	// The first frame is on show for 9 of the 10 seconds.
	timeline := source.Timeline{Frames: 26, Time: func(n int) time.Duration {
		if n == 0 {
			return 0
		}
		return 9*time.Second + steady(0).Time(n-1)
	}}
	perSecond := make([]int, 9)
	for number := range 1800 {
		start := selected(t, Recipe{Length: 11}, number, source.Selection{FPS: 10}, timeline).Start
		perSecond[start/time.Second]++
	}
	assert.InDeltaSlice(t, slices.Repeat([]int{200}, 9), perSecond, 50)
}

func TestCropsKeepTheirShapeAndStayInside(t *testing.T) {
	random, spec := rand.New(rand.NewPCG(3, 4)), convert.Spec{Width: 224, Height: 168}
	for number := range 500 {
		region := image.Rect(0, 0, 300+random.IntN(900), 300+random.IntN(900)).Add(image.Pt(5, 9))
		aspect := []float64{1, 4.0 / 3, 0.9}[number%3]
		shownWidth, shownHeight := float64(region.Dx())*aspect, float64(region.Dy())

		crop := Recipe{CropArea: [2]float64{0.1, 1}}.Draw(number, spec).Crop.within(region, aspect)
		require.True(t, crop.In(region), crop)
		require.InDelta(t, 1.04, float64(crop.Dx())*aspect/float64(crop.Dy()), 0.31)

		crop = Recipe{CropShorterSide: [2]int{256, 320}}.Draw(number, spec).Crop.within(region, aspect)
		require.True(t, crop.In(region), crop)
		require.InDelta(t, 4.0/3, float64(crop.Dx())*aspect/float64(crop.Dy()), 0.02)
		require.InDelta(t, 288, min(shownWidth, shownHeight)*168/float64(crop.Dy()), 34)

		pixel := image.Rect(3, 3, 4, 4)
		require.Equal(t, pixel, Recipe{CropArea: [2]float64{0.1, 1}}.Draw(number, spec).Crop.within(pixel, aspect))
	}
}
