// Package testclip makes inputs for tests with the ffmpeg tool.
//
// Clips are kept in VIDINFER_TEST_CLIPS, or else in the user's cache folder. A machine whose FFmpeg cannot encode
// can run the tests on a copy of that folder.
package testclip

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Parts of recipes.
const (
	// Moving is 4 s of a 25 frames/s pattern in which every frame differs.
	Moving = "-f lavfi -i testsrc2=s=192x144:r=25:d=4"
	X264   = "-c:v libx264 -preset veryfast -crf 26 -pix_fmt yuv420p"
	X265   = "-c:v libx265 -preset ultrafast"
	VP9    = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8"
)

// FFmpeg runs the tool, and returns its standard output.
func FFmpeg(tb testing.TB, args ...string) []byte {
	tb.Helper()
	var complaint bytes.Buffer
	command := exec.CommandContext(tb.Context(), "ffmpeg", append([]string{"-v", "error", "-nostdin", "-y"}, args...)...)
	command.Stderr = &complaint
	out, err := command.Output()
	require.NoError(tb, err, "ffmpeg %v: %s", args, &complaint)
	return out
}

// Make returns the path of a cached clip, which the test must not change. The recipe is ffmpeg's arguments without the
// output. Each {} in the recipe stands for the next of the inputs.
func Make(tb testing.TB, name, recipe string, inputs ...string) string {
	tb.Helper()
	args := strings.Fields(recipe)
	key := recipe
	for i, arg := range args {
		if arg == "{}" {
			key += filepath.Base(inputs[0])
			args[i] = inputs[0]
			inputs = inputs[1:]
		}
	}
	return cached(tb, name, key, func(path string) { FFmpeg(tb, append(args, path)...) })
}

// Edit joins the bytes of the given clips, passes them through edit unless it is nil, and returns the path of the
// result.
func Edit(tb testing.TB, name string, edit func([]byte) []byte, clips ...string) string {
	tb.Helper()
	var data []byte
	for _, clip := range clips {
		part, err := os.ReadFile(clip)
		require.NoError(tb, err)
		data = append(data, part...)
	}
	if edit != nil {
		data = edit(data)
	}
	return cached(tb, name, string(data), func(path string) {
		require.NoError(tb, os.WriteFile(path, data, 0o644))
	})
}

func cached(tb testing.TB, name, key string, write func(path string)) string {
	folder := os.Getenv("VIDINFER_TEST_CLIPS")
	if folder == "" {
		cache, err := os.UserCacheDir()
		require.NoError(tb, err)
		folder = filepath.Join(cache, "vidinfer", "test-clips")
	}
	digest := sha256.Sum256([]byte(key))
	path := filepath.Join(folder, fmt.Sprintf("%x-%s", digest[:6], name))
	if _, err := os.Stat(path); err != nil {
		require.NoError(tb, os.MkdirAll(folder, 0o755))
		// The clip is renamed into place, because packages are tested concurrently and may want the same clip.
		scratch, err := os.MkdirTemp(folder, "making") //nolint:usetesting // a rename needs the same file system
		require.NoError(tb, err)
		defer func() { require.NoError(tb, os.RemoveAll(scratch)) }()
		write(filepath.Join(scratch, name))
		require.NoError(tb, os.Rename(filepath.Join(scratch, name), path))
	}
	return path
}

// Corpus returns the paths of the real videos in $VIDINFER_CORPUS/clips. It skips the test if the variable is not set.
func Corpus(tb testing.TB) (paths []string) {
	tb.Helper()
	folder := os.Getenv("VIDINFER_CORPUS")
	if folder == "" {
		tb.Skip("VIDINFER_CORPUS does not name a folder of real clips")
	}
	entries, err := os.ReadDir(filepath.Join(folder, "clips"))
	require.NoError(tb, err)
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) != ".json" && !strings.HasPrefix(name, "audio") {
			paths = append(paths, filepath.Join(folder, "clips", name))
		}
	}
	return paths
}
