package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// minFreeBytes is the free space that a compiler's folder needs. It is many times what one program takes.
const minFreeBytes = 16 << 20

// Folder makes the folder for a kind of file in the user's cache.
func Folder(kind string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, "vidinfer", kind)
	return folder, os.MkdirAll(folder, 0o700)
}

// Own is like [Folder], for files that can be made again. If the user's cache is unusable, or belongs to another user
// as it does after sudo, Own returns a temporary folder instead. OpenVINO and PoCL abort on files that they cannot
// open.
func Own(kind string) (string, error) { return choose(kind, makeWritable) }

// ForCode is like [Own], for a compiler whose output is run from the folder.
func ForCode(kind string) (string, error) { return choose(kind, CheckExecutable) }

// choose returns a folder that passes the check: in the user's cache if possible, or else in the temporary folder.
func choose(kind string, check func(folder string) error) (string, error) {
	under := func(root string, err error) (string, error) {
		if err != nil {
			return "", err
		}
		if err := checkOwner(root); err != nil {
			return "", err
		}
		folder := filepath.Join(root, kind)
		return folder, check(folder)
	}
	folder, cacheErr := under(Folder(""))
	if cacheErr == nil {
		return folder, nil
	}
	folder, temporaryErr := under(temporary())
	if temporaryErr == nil {
		return folder, nil
	}
	return "", fmt.Errorf("no cache folder (%w; %w): set XDG_CACHE_HOME", cacheErr, temporaryErr)
}

// temporary returns the folder that stands in for the user's cache. Code is run from the folder, so no other user may
// be able to write to it.
var temporary = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("vidinfer-", os.Geteuid()))
	_ = os.Mkdir(folder, 0o700) // the folder may exist already
	if !isPrivateFolder(folder) {
		return os.MkdirTemp("", "vidinfer-")
	}
	return folder, nil
})

// isPrivateFolder reports whether a path is a folder, not a link, that only this user has access to.
func isPrivateFolder(path string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return false
	}
	isFolder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	return isFolder && stat.Mode&0o077 == 0 && int(stat.Uid) == os.Geteuid()
}

func checkOwner(folder string) error {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is another user's", folder)
	}
	return nil
}

func makeWritable(folder string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := unix.Access(folder, unix.R_OK|unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	return nil
}

// CheckExecutable makes a folder, and fails if a program could not be compiled into the folder and run from it.
func CheckExecutable(folder string) error {
	if err := makeWritable(folder); err != nil {
		return err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(folder, &disk); err != nil {
		return nil //nolint:nilerr // a file system that gives no facts is assumed to be fit
	}
	switch {
	case disk.Flags&unix.ST_NOEXEC != 0:
		return errors.New(folder + " is mounted noexec")
	case disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < minFreeBytes: // some file systems report no size
		return errors.New(folder + " is full")
	}
	return nil
}
