package cache

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const processPrefix = "process-"

// ForThisProcess makes an empty folder inside another, and removes those of processes that have ended. A process holds a lock on
// its folder for as long as it lives.
func ForThisProcess(parent string) (string, error) {
	// The parent's lock keeps others from seeing a new folder before it is locked.
	turn, err := lock(parent)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(turn) }()
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), processPrefix) {
			removeIfUnused(filepath.Join(parent, entry.Name()))
		}
	}
	folder, err := os.MkdirTemp(parent, processPrefix)
	if err == nil {
		_, err = lock(folder)
	}
	return folder, err
}

func removeIfUnused(folder string) {
	held, err := openFolder(folder)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(held) }()
	if unix.Flock(held, unix.LOCK_EX|unix.LOCK_NB) == nil {
		_ = os.RemoveAll(folder)
	}
}

// lock returns a descriptor to close. On a file system without locks nothing is ever removed, so that failure is no error.
func lock(folder string) (int, error) {
	held, err := openFolder(folder)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: folder, Err: err}
	}
	_ = unix.Flock(held, unix.LOCK_EX)
	return held, nil
}

func openFolder(folder string) (int, error) {
	return unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}
