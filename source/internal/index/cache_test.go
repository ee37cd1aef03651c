package index

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

func TestTheCacheKeepsToItsBudgetAndDropsTheLeastUsed(t *testing.T) {
	const frames = 10_000
	cache := NewCache(frames * 32 * 5 / 2)
	put := func(frames int) *demux.Input {
		path := filepath.Join(t.TempDir(), "a.mp4")
		require.NoError(t, os.WriteFile(path, []byte("video"), 0o644))
		in, err := demux.Locate(t.Context(), path, demux.Options{})
		require.NoError(t, err)
		t.Cleanup(in.Close)
		stream := &demux.Stream{IsOneFile: true, Version: in.FileVersion()}
		cache.Put(in, &Index{Stream: stream, frames: make([]storedFrame, frames)})
		return in
	}
	has := func(in *demux.Input) bool {
		x, _ := cache.Get(t.Context(), in)
		return x != nil
	}
	first, second := put(frames), put(frames)
	require.True(t, has(first))
	third, huge := put(frames), put(10*frames)
	assert.Equal(t, []bool{true, false, true, false}, []bool{has(first), has(second), has(third), has(huge)})
	assert.LessOrEqual(t, cache.bytes, cache.budget)
}
