package job

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

func TestOtherGPUsJoinWhereThereIsWorkEnough(t *testing.T) {
	gpus := []discover.Entry{
		{Name: "cuda:0", Model: "large"},
		{Name: "cuda:1", Model: "small"},
		{Name: "cuda:2", Model: "large"},
		{Name: "cuda:3", Model: "large"},
	}
	short, long := filepath.Join(t.TempDir(), "short"), filepath.Join(t.TempDir(), "long")
	require.NoError(t, os.WriteFile(short, nil, 0o644))
	require.NoError(t, os.WriteFile(long, nil, 0o644))
	require.NoError(t, os.Truncate(long, 1<<30))
	joining := func(count int, path string) []string {
		return siblingsAmong(gpus, "cuda:0", source.Inputs(slices.Repeat([]string{path}, count)...))
	}
	assert.Empty(t, joining(10, short))
	assert.Equal(t, []string{"cuda:2"}, joining(2, long))
	assert.Equal(t, []string{"cuda:2", "cuda:3"}, joining(500, short))
	assert.Equal(t, []string{"cuda:2", "cuda:3"}, joining(64, "rtsp://camera"))
}
