package raw

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"nv12:1920x1080", "P010:4X4", "yuyv:2x2", "i420:3x3", "bgr:1x1", "nv12", "nv12:0x1", "gray:4x4x4", "gray:16385x1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(fmt.Sprintf("%s:%dx%d", config.Format, config.Width, config.Height))
		require.NoError(t, err)
		require.Equal(t, config, again)
	})
}

// A config that passes gives frames that kernels can read.
func FuzzConfig(f *testing.F) {
	for _, format := range []string{
		"nv12", "p010", "tp10", "yuyv", "yuv410p", "yuva420p", "gbrp", "rgb24", "mipi10", "mipi12", "bayer16",
	} {
		f.Add(format, 6, 4, 0, 0, 0, 0.0)
		f.Add(format, 5, 3, 33, 7, 999, 29.97)
	}
	f.Add("bayer16", 1, 4, 0, 0, 0, 0.0)
	f.Add("gray", 4, 1, 1<<30, 0, 4, 0.0)
	f.Fuzz(func(t *testing.T, format string, width, height, pitch, planeRows, frameBytes int, rate float64) {
		config, _ := Parse(format + ":2x2")
		config.Width, config.Height = width, height
		config.Pitch, config.PlaneRows, config.FrameBytes = pitch, planeRows, frameBytes
		config.FrameRate = rate
		surface, size, err := config.layOut()
		if err != nil {
			return
		}
		layout, end := planes.Layout(config.Format), 0
		for i, plane := range surface.Planes[:layout.Planes()] {
			require.GreaterOrEqual(t, plane.Offset, end, "plane %d overlaps the one before", i)
			rowBytes, rows := layout.PlaneSize(i, width, height)
			end = plane.Offset + (rows-1)*plane.Pitch + rowBytes
		}
		require.LessOrEqual(t, end, size)
		require.Greater(t, config.Time(1), config.Time(0))
		if size > 1<<20 {
			return
		}
		reader, err := NewReader(bytes.NewReader(make([]byte, size)), config)
		require.NoError(t, err)
		frame, err := reader.Read()
		require.NoError(t, err)
		defer frame.Release()
		require.NoError(t, frame.Surface.Validate())
		require.ErrorIs(t, reader.Skip(), io.EOF)
	})
}
