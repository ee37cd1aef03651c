package planes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func TestUploadMovesFramesWithOrWithoutOnRelease(t *testing.T) {
	device := devicetest.Open(t, "cuda")
	paint := func(level int) *interop.Frame {
		return planes.Paint(interop.NV12, 6, 4, 3, func(component, x, y int) int { return level + component + x + y })
	}
	first, second := paint(10), paint(20)
	releases := 0
	first.OnRelease = func() { releases++ }
	require.NoError(t, planes.Upload((*compute.Device)(device), first, second, first))
	assert.Equal(t, 1, releases)

	for level, frame := range map[int]*interop.Frame{10: first, 20: second} {
		assert.Same(t, device, frame.Planes[0].Memory.Device())
		clone, err := frame.Clone()
		require.NoError(t, err)
		chroma := planes.Region(&clone.Surface, 1)
		assert.Equal(t, level+2+2+1, chroma.Sample(5, 1))
		frame.Release()
	}
}
