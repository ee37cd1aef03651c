// Package atomicfile writes output files that get their names only once they are complete. It never destroys a
// recording, which is an output that could not be made again because its input was live or a pipe.
package atomicfile

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"syscall"
)

const bufferSize = 64 << 10

// Ending is what becomes of an output when writing stops. The values are those of sink.Ending.
type Ending int

const (
	// Finish gives the output its name.
	Finish Ending = iota
	// KeepPartial leaves a valid file under the partial name.
	KeepPartial
	// Discard removes the output.
	Discard
	// FinishUnrecorded finishes one input, but a resumed job does that input again. A journal turns it into Finish.
	FinishUnrecorded
)

// Name returns the name that an output is left with after the ending, or "" if no file is left.
func (e Ending) Name(path string) string {
	switch e {
	case Finish:
		return path
	case KeepPartial:
		return PartialName(path)
	}
	return ""
}

// File is an output that is being written under its partial name, or a stream such as standard output or a named pipe.
type File struct {
	// Writer buffers the writes to Handle.
	*bufio.Writer
	Handle *os.File
	// Path is the output's final name. For [Stdout] it is the words "standard output".
	Path     string
	IsStream bool
	// InFolder says that the name was derived from an input, and not chosen by the user.
	InFolder bool

	group  *Group
	origin Origin
	// pipe is nil unless Handle is a pipe.
	pipe *pipe
	// lock keeps other jobs off the partial name until the file ends. It is nil for a stream.
	lock *os.File
}

// Create opens an output, and makes its parent folders. [File.End] must follow.
func (g *Group) Create(path string) (*File, error) {
	f := &File{Path: path, group: g}
	if err := f.open(); err != nil {
		return nil, f.WrapError(err)
	}
	f.pipe = openPipe(g.Context, f.Handle)
	if f.pipe != nil {
		f.Handle = f.pipe.handle
	}
	f.Writer = bufio.NewWriterSize(f.Handle, bufferSize)
	f.AddOrigin(FromFiles)
	return f, nil
}

func (f *File) open() (err error) {
	if f.Path == Stdout {
		f.Path = "standard output"
		f.Handle = os.Stdout
		f.IsStream = true
		return nil
	}
	if info, err := os.Stat(f.Path); err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	f.IsStream = IsStream(f.Path)
	if !f.IsStream {
		return f.createPartial()
	}
	f.Handle = standardStream(f.Path)
	if f.Handle == nil {
		f.Handle, err = os.OpenFile(f.Path, os.O_WRONLY, 0)
	}
	return err
}

func (f *File) createPartial() (err error) {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	f.lock, err = f.group.lockPartial(f.Path)
	if err != nil {
		return err
	}
	f.Handle, err = os.Create(PartialName(f.Path))
	if err != nil {
		_ = f.lock.Close()
	}
	return err
}

// WrapError adds the output's name to an error. It returns nil for nil.
func (f *File) WrapError(err error) error { return WriteError(f.Path, err) }

// FlushLive writes out data about a live frame. If the file is a pipe with a slow reader, FlushLive then waits for the
// reader, so that the job drops frames instead of queueing stale results.
func (f *File) FlushLive() error {
	if f.pipe != nil {
		return f.pipe.writePaced(f.Flush)
	}
	return f.Flush()
}

// Restart replaces the partial file with an empty file, and drops anything buffered. It returns the old file, which no
// longer has a name, for the caller to read and close.
func (f *File) Restart() (old *os.File, err error) {
	if err := os.Remove(PartialName(f.Path)); err != nil {
		return nil, err
	}
	fresh, err := os.Create(PartialName(f.Path))
	if err != nil {
		return nil, err
	}
	old = f.Handle
	f.Handle = fresh
	f.Reset(fresh)
	f.markOrigin()
	return old, nil
}

// Sealer completes a file's contents, as its format requires. After a failure to write, as on a full disk, a Sealer
// keeps the data that fitted if it can. It then returns both valid and the failure.
type Sealer func() (valid bool, err error)

// End seals and closes the file, and then renames, keeps or removes it. It returns the ending that the file really had,
// which differs from the requested ending after a failure. Discard never fails, and does not call seal.
func (f *File) End(ending Ending, seal Sealer) (Ending, error) {
	if f.lock != nil {
		defer func() { _ = f.lock.Close() }()
	}
	if ending == Discard {
		f.discard()
		return Discard, nil
	}
	valid, err := seal()
	err = cmp.Or(err, f.closeHandle())
	if f.IsStream {
		return ending, f.WrapError(err)
	}
	if err == nil && ending == Finish {
		err = f.takeName()
	}
	if err == nil {
		return ending, nil
	}
	isWorthKeeping := ending == KeepPartial || f.origin != FromFiles
	if valid && isWorthKeeping {
		f.group.Note("what could be written is in %s", PartialName(f.Path))
		return KeepPartial, f.WrapError(err)
	}
	_ = os.Remove(PartialName(f.Path)) // err is the failure that matters
	return Discard, f.WrapError(err)
}

// discard ignores errors, because the caller already has the failure that matters.
func (f *File) discard() {
	if f.IsStream {
		_ = f.Flush()
	}
	_ = f.closeHandle()
	if !f.IsStream {
		_ = os.Remove(PartialName(f.Path))
	}
}

func (f *File) closeHandle() error {
	if f.pipe != nil {
		f.pipe.stopWatchingContext()
	}
	if isStandard(f.Handle) {
		return nil
	}
	return f.Handle.Close()
}

// takeName renames the complete file, after setting aside any recording that has the name.
func (f *File) takeName() error {
	if f.wouldReplaceRecording() {
		if err := f.group.setAside(f.Path, f.Path); err != nil {
			return err
		}
	}
	return os.Rename(PartialName(f.Path), f.Path)
}

func (f *File) wouldReplaceRecording() bool {
	switch OriginOfFile(f.Path) {
	case FromLive:
		return true
	case FromPipe:
		// Outside a folder the user chose the name, and so asked for the file to be replaced.
		return f.InFolder
	case Unmarked:
		// The file system may lack extended attributes, so a live job assumes that it finds an earlier recording.
		return f.origin == FromLive && Exists(f.Path)
	}
	return false
}
