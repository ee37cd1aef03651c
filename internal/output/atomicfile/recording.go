package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var errBeingWritten = errors.New("another job, or another output of this one, is writing it")

// isRecording reports whether a partial file holds data that may be impossible to make again.
func isRecording(partial string) bool {
	info, err := os.Stat(partial)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && OriginOfFile(partial) != FromFiles
}

// setAside renames an earlier recording of an output to NAME.DATE-TIME.EXT, with the time of its last write.
func (g *Group) setAside(recording, output string) error {
	info, err := os.Stat(recording)
	if err != nil {
		return err
	}
	extension := filepath.Ext(output)
	stem := strings.TrimSuffix(output, extension) + info.ModTime().Format(".20060102-150405")
	name := stem + extension
	for count := 2; Exists(name); count++ {
		name = fmt.Sprintf("%s-%d%s", stem, count, extension)
	}
	if err := os.Rename(recording, name); err != nil {
		return err
	}
	g.keptAs[recording] = name
	g.Note("the earlier recording %s is kept as %s", recording, name)
	return nil
}

// KeptAs returns the new name of a recording that the group has set aside, or "" for any other path.
func (g *Group) KeptAs(path string) string { return g.keptAs[path] }

// SetAsidePartial sets aside the recording under an output's partial name, if there is a recording and no job is still
// writing it.
func (g *Group) SetAsidePartial(output string) {
	if !isRecording(PartialName(output)) {
		return
	}
	lock, err := g.lockPartial(output)
	if err != nil {
		return
	}
	_ = os.Remove(lock.Name()) // the empty file that locking has made
	_ = lock.Close()
}

// lockPartial opens and locks an output's partial name, after setting aside any recording that has the name.
func (g *Group) lockPartial(output string) (*os.File, error) {
	name := PartialName(output)
	for {
		lock, err := lockFile(name)
		if err != nil || !isRecording(name) {
			return lock, err
		}
		err = g.setAside(name, output)
		_ = lock.Close()
		if err != nil {
			return nil, err
		}
	}
}

// lockFile opens or creates a file, and takes an exclusive lock on it. A file system that has no locks is accepted.
func lockFile(name string) (*os.File, error) {
	lock, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	lockErr := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	// Another job may have renamed the file between the open and the lock.
	locked, _ := lock.Stat()
	named, _ := os.Stat(name)
	if errors.Is(lockErr, unix.EWOULDBLOCK) || !os.SameFile(locked, named) {
		_ = lock.Close()
		return nil, errBeingWritten
	}
	return lock, nil
}
