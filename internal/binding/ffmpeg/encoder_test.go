package ffmpeg

import (
	"image"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func TestAFragmentedFileLacksOnlyItsLastSecond(t *testing.T) {
	path, picture := filepath.Join(t.TempDir(), "growing.mp4"), image.NewRGBA(image.Rect(0, 0, 64, 48))
	encoder, err := NewEncoder(path, picture.Rect.Size(), 1, true)
	require.NoError(t, err)
	shown := func() int {
		return len(testclip.FFmpeg(t, "-i", path, "-f", "rawvideo", "-pix_fmt", "gray", "-")) / (64 * 48)
	}
	for second := range 4 {
		require.NoError(t, encoder.Write(picture, float64(second)))
	}
	assert.Equal(t, 3, shown())
	require.NoError(t, encoder.Close())
	assert.Equal(t, 4, shown())
}

// A caller that stored the freed encoder would later close it.
func TestAFailureToOpenReturnsNoEncoder(t *testing.T) {
	encoder, err := NewEncoder(filepath.Join(t.TempDir(), "missing", "out.mp4"), image.Pt(64, 48), 25, false)
	require.Error(t, err)
	assert.True(t, encoder == nil) //nolint:testifylint // printing a freed encoder would read freed memory
}
