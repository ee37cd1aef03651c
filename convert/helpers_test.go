package convert

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var paint = planes.Paint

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
