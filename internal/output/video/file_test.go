package video

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

func TestAnEncoderThatCannotOpenItsFileIsNotUsed(t *testing.T) {
	device := devicetest.Open(t, "cpu")
	t.Chdir(t.TempDir())
	output, err := atomicfile.NewGroup(t.Context(), nil, source.Config{}, nil).Create("v.mp4")
	require.NoError(t, err)
	file, err := beginMP4(output)
	require.NoError(t, err)
	require.NoError(t, os.Remove("v.partial.mp4"))
	require.NoError(t, os.Mkdir("v.partial.mp4", 0o777))

	frame := planes.Paint(interop.NV12, 64, 48, 0, func(_, _, _ int) int { return 128 })
	defer frame.Release()
	add := func() error { return file.Add(device, frame, func(*canvas.Canvas) {}) }
	require.NoError(t, add(), "the encoder opens at the second frame")
	assert.ErrorContains(t, add(), "writing v.mp4")
	assert.ErrorContains(t, add(), "writing v.mp4")
	assert.NoError(t, file.Close(atomicfile.Finish))
	assert.NoFileExists(t, "v.mp4")
}
