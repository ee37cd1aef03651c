package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// roomForCode is many times what a compiler writes for one program.
const roomForCode = 16 << 20

// Folder makes the folder for a kind of file in the user's cache.
func Folder(kind string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "vidinfer", kind)
	return folder, os.MkdirAll(folder, 0o700)
}

// Own is Folder for what can be made again. In place of a cache that is unusable or another user's, as after sudo,
// it gives a temporary one: OpenVINO and PoCL abort on files that they cannot open.
func Own(kind string) (string, error) { return choose(kind, writable) }

// ForCode is Own for a compiler whose output is run from there.
func ForCode(kind string) (string, error) { return choose(kind, HoldsCode) }

func choose(kind string, suits func(folder string) error) (string, error) {
	var problems []any
	for _, find := range []func() (string, error){func() (string, error) { return Folder("") }, temporary} {
		root, err := find()
		folder := filepath.Join(root, kind)
		if err == nil {
			err = ours(root)
		}
		if err == nil {
			err = suits(folder)
		}
		if err == nil {
			return folder, nil
		}
		problems = append(problems, err)
	}
	return "", fmt.Errorf("no cache folder (%w; %w): set XDG_CACHE_HOME", problems...)
}

// temporary is a folder that nobody else can write to, since code is run from it.
var temporary = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("vidinfer-", os.Geteuid()))
	_ = os.Mkdir(folder, 0o700) // it may be there already
	var stat unix.Stat_t
	if unix.Lstat(folder, &stat) != nil || stat.Mode&(unix.S_IFMT|0o077) != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() {
		return os.MkdirTemp("", "vidinfer-")
	}
	return folder, nil
})

func ours(folder string) error {
	var stat unix.Stat_t
	if unix.Stat(folder, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is another user's", folder)
	}
	return nil
}

func writable(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := unix.Access(folder, unix.R_OK|unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	return nil
}

// HoldsCode makes a folder, and says why a program could not be compiled into it and run.
func HoldsCode(folder string) error {
	var disk unix.Statfs_t
	if err := writable(folder); err != nil || unix.Statfs(folder, &disk) != nil {
		return err
	}
	switch {
	case disk.Flags&unix.ST_NOEXEC != 0:
		return errors.New(folder + " is mounted noexec")
	case disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < roomForCode: // some file systems tell no size
		return errors.New(folder + " is full")
	}
	return nil
}
