package demux

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func FuzzSampleTimes(f *testing.F) {
	const samples = 10
	const recipe = "-f lavfi -i color=s=32x32:r=25:d=0.4 "
	path := testclip.Make(f, "table.mp4", recipe+testclip.X264+" -bsf:v filter_units=remove_types=6")
	data, err := os.ReadFile(path)
	require.NoError(f, err)
	read := func(data []byte) *sampleTimes {
		return readSampleTimes(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), 1, samples)
	}
	require.NotNil(f, read(data))
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if times := read(data); times != nil {
			require.Len(t, times.durations, samples)
			require.Len(t, times.offsets, samples)
		}
	})
}
