package ffmpeg

import (
	"reflect"
	"testing"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

func TestWrappersHoldOnlyTheirCPointer(t *testing.T) {
	for wrapper, pointer := range map[reflect.Type]string{
		reflect.TypeFor[astiav.FormatContext](): "AVFormatContext",
		reflect.TypeFor[astiav.Stream]():        "AVStream",
		reflect.TypeFor[astiav.Packet]():        "AVPacket",
	} {
		require.Equal(t, 1, wrapper.NumField())
		assert.Contains(t, wrapper.Field(0).Type.Elem().Name(), pointer)
	}
}

func TestPixelLayoutsAreFFmpegs(t *testing.T) {
	known := 0
	for name, layout := range pixel.Layouts {
		facts := DescribeFormat(astiav.FindPixelFormatByName(name))
		if facts.Components == nil {
			continue
		}
		known++
		assert.Equal(t, facts.RGB, layout.RGB, name)
		for i, c := range layout.Components {
			bytes := layout.Packing().RowBytes(1)
			ours := [5]int{c.Plane, c.Step * bytes, c.Offset * bytes, layout.Shift, layout.Depth}
			assert.Equal(t, ours, facts.Components[i], name)
			if i > 0 {
				assert.Equal(t, [2]int{facts.ShiftX, facts.ShiftY}, [2]int{c.ShiftX, c.ShiftY}, name)
			}
		}
	}
	assert.Greater(t, known, 60)
}
