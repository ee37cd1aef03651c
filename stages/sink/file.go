// Package sink writes results to files as they arrive. A file has its name only once it is whole.
//
// Once an output's context has ended, a write to a pipe that nobody reads fails within a moment. Files can still be
// written and closed.
package sink

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Ending is what becomes of an output when writing stops.
type Ending int

// The endings.
const (
	// Finish gives the output its name.
	Finish Ending = iota
	// KeepPartial leaves what was written as a valid file, named NAME.partial.EXT.
	KeepPartial
	// Discard removes the output.
	Discard
	// FinishUnrecorded is Finish for one input that a resumed job should do again.
	FinishUnrecorded
)

// name is what a file is called after that ending, or "".
func (e Ending) name(path string) string {
	return map[Ending]string{Finish: path, KeepPartial: partialName(path)}[e]
}

func partialName(path string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".partial" + extension
}

// file is an output under its partial name, or a stream such as standard output or a named pipe.
type file struct {
	*bufio.Writer
	path   string
	handle *os.File
	stream bool
	// pipe is nil for any other kind of file.
	pipe *pipe
	// lock is held until the partial name is given up.
	lock *os.File
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == Stdout || err == nil && (!info.IsDir() && !info.Mode().IsRegular() || standardStream(path) != nil)
}

// standardStream finds the one that a link such as /dev/stdout leads to, even if that is a regular file.
func standardStream(path string) *os.File {
	link, linkErr := os.Lstat(path)
	info, err := os.Stat(path)
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, ownErr := stream.Stat(); cmp.Or(linkErr, err, ownErr) == nil && link.Mode()&fs.ModeSymlink != 0 && os.SameFile(info, own) {
			return stream
		}
	}
	return nil
}

func isStandard(handle *os.File) bool { return handle == os.Stdout || handle == os.Stderr }

func createFile(ctx context.Context, path string) (*file, error) {
	f := &file{path: path}
	info, err := os.Stat(path)
	switch {
	case path == Stdout:
		f.path, f.handle, f.stream, err = "standard output", os.Stdout, true, nil
	case err == nil && info.IsDir():
		err = syscall.EISDIR
	case standardStream(path) != nil:
		f.handle, f.stream = standardStream(path), true
	case isStream(path):
		f.stream = true
		f.handle, err = os.OpenFile(path, os.O_WRONLY, 0)
	default:
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = f.createPartial()
		}
	}
	if err != nil {
		return nil, f.failure(err)
	}
	if f.pipe = openPipe(ctx, f.handle); f.pipe != nil {
		f.handle = f.pipe.handle
	}
	f.Writer = bufio.NewWriterSize(f.handle, 64<<10)
	return f, nil
}

// createPartial leaves alone a file that another job is writing.
func (f *file) createPartial() (err error) {
	name := partialName(f.path)
	if f.lock, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	isTaken := errors.Is(unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	locked, _ := f.lock.Stat()
	if named, _ := os.Stat(name); isTaken || !os.SameFile(locked, named) {
		err = errors.New("another job, or another output of this one, is writing it")
	} else {
		f.handle, err = os.Create(name)
	}
	if err != nil {
		_ = f.lock.Close()
	}
	return err
}

// failure names the output as the user did.
func (f *file) failure(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", f.path, err)
}

// end runs complete, which makes the contents valid, unless the file is to be discarded.
func (f *file) end(ending Ending, complete func() error) (err error) {
	defer func() { _ = f.lock.Close() }() // a stream has none
	if ending != Discard || f.stream {
		if complete != nil && ending != Discard {
			err = complete()
		}
		err = cmp.Or(err, f.Flush())
	}
	if f.pipe != nil {
		f.pipe.forget()
	}
	if !isStandard(f.handle) {
		err = cmp.Or(err, f.handle.Close())
	}
	if !f.stream && err == nil && ending == Finish {
		err = os.Rename(partialName(f.path), f.path)
	}
	// Lines are good up to where writing failed, as on a full disk.
	if !f.stream && (ending == Discard || err != nil && (ending != KeepPartial || complete != nil)) {
		_ = os.Remove(partialName(f.path)) // the failure that matters is already known
	}
	if ending == Discard {
		return nil
	}
	return f.failure(err)
}

func createFolder(path string) error {
	err := os.MkdirAll(path, 0o777)
	if err == nil {
		err = unix.Access(path, unix.W_OK)
	}
	return (&file{path: path}).failure(err)
}
