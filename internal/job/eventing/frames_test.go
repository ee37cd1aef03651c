package eventing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
)

func TestKeptFramesAreBoundedAndSpreadOut(t *testing.T) {
	for side, maxFrames := range map[int]int{100: 1 + maxKeptFrames, 8000: 2, 16000: 1} {
		kept, unreleased := keptFrames{allBytes: new(int)}, 0
		var wanted []int
		for number := range 100 {
			frame := &interop.Frame{OnRelease: func() { unreleased-- }}
			frame.Width, frame.Height, frame.Number = side, side, number
			unreleased++
			kept.add(frame)
			frame.Release()
			wanted = append(wanted, number)
			kept.keepOnly(wanted)
			require.LessOrEqual(t, unreleased, maxFrames)
			require.Equal(t, number, kept.nearest(number).Number)
		}
		for number := 0; side == 100 && number < 100; number++ {
			assert.InDelta(t, number, kept.nearest(number).Number, 12)
		}
		kept.release()
		assert.Zero(t, unreleased)
		assert.Zero(t, *kept.allBytes)
	}
}
