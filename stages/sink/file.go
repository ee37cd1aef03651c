// Package sink writes results to files as they arrive. A file has its name only once it is whole. No sink destroys what
// could not be made again: an earlier recording of a live input is renamed, and another source's result is left alone.
//
// Once an output's context has ended, a write to a pipe that nobody reads fails within a moment. Files can still be
// written and closed.
package sink

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// Ending is what becomes of an output when writing stops.
type Ending int

// The endings.
const (
	// Finish gives the output its name. One that all inputs share stays partial instead, if an input has failed and an
	// earlier file has the name.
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
	return map[Ending]string{Finish: path, KeepPartial: atomicfile.PartialName(path)}[e]
}

// file is an output under its partial name, or a stream such as standard output or a named pipe.
type file struct {
	*bufio.Writer
	outputs          *outputs
	path             string
	handle           *os.File
	stream, inFolder bool
	origin           origin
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

func createFile(o *outputs, path string) (*file, error) {
	f := &file{outputs: o, path: path}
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
	if f.pipe = openPipe(o.ctx, f.handle); f.pipe != nil {
		f.handle = f.pipe.handle
	}
	f.Writer = bufio.NewWriterSize(f.handle, 64<<10)
	f.hold(fromFiles)
	return f, nil
}

func (f *file) createPartial() (err error) {
	if f.lock, err = f.outputs.lockPartial(f.path); err != nil {
		return err
	}
	if f.handle, err = os.Create(atomicfile.PartialName(f.path)); err != nil {
		_ = f.lock.Close()
	}
	return err
}

func (f *file) failure(err error) error { return writeFailure(f.path, err) }

// writeFailure names the output as the user did.
func writeFailure(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// sealer completes a file's contents. After a failure to write, as on a full disk, it keeps what fitted if it can, and
// reports both that the file is valid and the failure.
type sealer func() (valid bool, err error)

// end returns the ending that the file has really had.
func (f *file) end(ending Ending, seal sealer) (_ Ending, err error) {
	defer func() { _ = f.lock.Close() }() // a stream has none
	valid := false
	if ending != Discard {
		valid, err = seal()
	} else if f.stream {
		_ = f.Flush() // the failure that matters is already known
	}
	if f.pipe != nil {
		f.pipe.forget()
	}
	if !isStandard(f.handle) {
		if closeErr := f.handle.Close(); ending != Discard {
			err = cmp.Or(err, closeErr)
		}
	}
	if f.stream {
		return ending, f.failure(err)
	}
	if err == nil && ending == Finish {
		err = f.takeName()
	}
	if err != nil && valid && (ending == KeepPartial || f.origin != fromFiles) {
		ending = KeepPartial
		f.outputs.note("what could be written is in %s", atomicfile.PartialName(f.path))
	} else if err != nil {
		ending = Discard
	}
	if ending == Discard {
		_ = os.Remove(atomicfile.PartialName(f.path)) // the failure that matters is already known
	}
	return ending, f.failure(err)
}

func createFolder(path string) error {
	err := os.MkdirAll(path, 0o777)
	if err == nil {
		err = unix.Access(path, unix.W_OK)
	}
	return writeFailure(path, err)
}
