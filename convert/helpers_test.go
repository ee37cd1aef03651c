package convert

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// paint makes a host frame whose samples come from a function of component and place. Everything around the samples
// is 0xFF, so a stray read shows.
func paint(format interop.Format, width, height, slack int, sample func(component, x, y int) int) *interop.Frame {
	layout := pixel.Layouts[string(format)]
	frame := &interop.Frame{Surface: interop.Surface{Format: format, Width: width, Height: height}}
	for p := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(p, width, height)
		bytes := make([]byte, slack+(rowBytes+slack)*rows)
		for i := range bytes {
			bytes[i] = 0xFF
		}
		frame.Planes[p] = interop.Plane{Memory: interop.HostMemory(bytes), Offset: slack, Pitch: rowBytes + slack}
	}
	for i, c := range layout.Components {
		plane := frame.Planes[c.Plane]
		for y := range pixel.Subsampled(height, c.ShiftY) {
			for x := range pixel.Subsampled(width, c.ShiftX) {
				at := plane.Memory.Bytes()[plane.Offset+y*plane.Pitch+(x*c.Step+c.Offset)*layout.SampleBytes():]
				if value := sample(i, x, y) << layout.Shift; layout.SampleBytes() == 1 {
					at[0] = byte(value)
				} else {
					binary.LittleEndian.PutUint16(at, uint16(value))
				}
			}
		}
	}
	return frame
}

func flat(format interop.Format, color interop.Color, samples ...int) *interop.Frame {
	frame := paint(format, 4, 4, 0, func(c, _, _ int) int { return samples[c] })
	frame.Color = color
	return frame
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func values(tb testing.TB, device *interop.Device, spec Spec, frames ...*interop.Frame) []float32 {
	tb.Helper()
	converter, err := New(device)
	require.NoError(tb, err)
	tensor, err := converter.Convert(spec, frames...)
	require.NoError(tb, err)
	defer tensor.Release()
	got, err := tensor.Float32s()
	require.NoError(tb, err)
	return got
}
