package cache

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const processPrefix = "process-"

// ForThisProcess makes an empty folder inside parent, and removes the folders of processes that have ended. A process
// holds a lock on its folder for as long as it lives.
func ForThisProcess(parent string) (string, error) {
	// Locking the parent keeps another process from removing the new folder before the folder is locked.
	parentLock, err := lock(parent)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(parentLock) }()
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), processPrefix) {
			removeIfUnused(filepath.Join(parent, entry.Name()))
		}
	}
	folder, err := os.MkdirTemp(parent, processPrefix)
	if err != nil {
		return "", err
	}
	_, err = lock(folder) // the descriptor stays open until the process ends
	return folder, err
}

func removeIfUnused(folder string) {
	held, err := openFolder(folder)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(held) }()
	if err := unix.Flock(held, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		_ = os.RemoveAll(folder)
	}
}

// lock waits for a folder's lock, and returns the descriptor that holds the lock. A file system without locks is not an
// error: there removeIfUnused cannot lock either, and so removes nothing.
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
