package cache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func place(t *testing.T, cache, standIn string) {
	t.Setenv("XDG_CACHE_HOME", cache)
	usual := temporary
	temporary = func() (string, error) { return standIn, nil }
	t.Cleanup(func() { temporary = usual })
}

func requireUnder(t *testing.T, root string, find func(kind string) (string, error)) {
	t.Helper()
	folder, err := find("kind")
	require.NoError(t, err)
	require.Equal(t, filepath.Join(root, "kind"), folder)
	require.DirExists(t, folder)
}

func TestAnUnusableCacheHasAStandIn(t *testing.T) {
	cache, standIn := t.TempDir(), t.TempDir()
	place(t, cache, standIn)
	requireUnder(t, cache+"/vidinfer", Own)
	place(t, os.DevNull, standIn)
	requireUnder(t, standIn, Own)
}

func TestAnotherUsersCacheIsLeftAlone(t *testing.T) {
	cache, standIn := t.TempDir(), t.TempDir()
	place(t, cache, standIn)
	theirs, err := Folder("")
	require.NoError(t, err)
	if err := os.Chown(theirs, os.Geteuid()+1, -1); err != nil {
		t.Skip("only root can make a folder of another user's: ", err)
	}
	requireUnder(t, standIn, Own)
	assert.NoDirExists(t, filepath.Join(theirs, "kind"))
}

func TestCodeNeedsRoomAndTheRightToRun(t *testing.T) {
	for cause, mount := range map[string]struct {
		flags uintptr
		size  string
	}{"is mounted noexec": {unix.MS_NOEXEC, "size=64m"}, "is full": {0, "size=1m"}} {
		unfit, standIn := t.TempDir(), t.TempDir()
		if err := unix.Mount("tmpfs", unfit, "tmpfs", mount.flags, mount.size); err != nil {
			t.Skip("it needs the right to mount: ", err)
		}
		t.Cleanup(func() { assert.NoError(t, unix.Unmount(unfit, 0)) })
		place(t, unfit, standIn)
		requireUnder(t, unfit+"/vidinfer", Own)
		requireUnder(t, standIn, ForCode)

		place(t, unfit, unfit)
		_, err := ForCode("kind")
		assert.ErrorContains(t, err, unfit+"/vidinfer/kind "+cause)
	}
}
