package window_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
)

// filteredCamera returns the frames that a filter leaves of a camera that drops frames and has gaps.
// unreleased counts the frames that are still owned.
func filteredCamera(seed uint64, unreleased *int) (frames []*interop.Frame) {
	random := rand.New(rand.NewPCG(seed, 0))
	var stamp interop.Stamp
	for range 200 {
		stamp.Dropped, stamp.Gap = random.IntN(3), random.IntN(25) == 0
		stamp.Number += 1 + stamp.Dropped
		stamp.DroppedSoFar += stamp.Dropped
		if stamp.Gap {
			stamp.GapsSoFar++
		}
		if random.IntN(3) > 0 {
			*unreleased++
			frames = append(frames, &interop.Frame{Stamp: stamp, OnRelease: func() { *unreleased-- }})
		}
	}
	return frames
}

func TestNoPairSpansAGapThatAFilterRemovedAndNoLossIsForgotten(t *testing.T) {
	for seed := range uint64(50) {
		unreleased, dropped, last := 0, 0, interop.Stamp{}
		pairer, frames := window.NewPairer(), filteredCamera(seed, &unreleased)
		for _, pairs := range pairer.Pair(frames) {
			for _, pair := range pairs {
				require.Equal(t, pair.Previous.GapsSoFar, pair.Current.GapsSoFar)
				require.Equal(t, pair.Current.GapsSoFar > last.GapsSoFar, pair.Current.Gap)
				dropped += pair.Current.Dropped
				last = pair.Current.Stamp
			}
			pairs.Release()
		}
		assert.Equal(t, last.DroppedSoFar, dropped)
		window.Clip(frames).Release()
		pairer.Close()
		assert.Zero(t, unreleased)
	}
}

func TestNoClipSpansAGapThatAFilterRemovedAndNoLossIsToldTwice(t *testing.T) {
	for seed := range uint64(50) {
		unreleased, dropped, lastTotal := 0, 0, 0
		clipper := window.NewClipper(4, 1+int(seed%6))
		var clips []window.Clip
		for _, frame := range filteredCamera(seed, &unreleased) {
			clips = append(clips, clipper.Add(frame)...)
			frame.Release()
		}
		for _, clip := range append(clips, clipper.EndInput(0)...) {
			require.Len(t, clip, 4)
			require.Equal(t, clip[0].GapsSoFar, clip[3].GapsSoFar)
			dropped += clip[0].Dropped
			lastTotal = clip[3].DroppedSoFar
			clip.Release()
		}
		assert.Equal(t, lastTotal, dropped)
		assert.Zero(t, unreleased)
	}
}
