package sink

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// origin says whether an output could be made again. It is kept in an extended attribute, for later jobs to read.
type origin string

const (
	// unmarked is the origin of another program's file, and of any on a file system without extended attributes.
	unmarked  origin = ""
	fromFiles origin = "files"
	fromPipe  origin = "pipe"
	fromLive  origin = "live"

	originAttribute = "user.vidinfer.origin"
)

func originOf(path string) origin {
	var value [16]byte
	n, err := unix.Getxattr(path, originAttribute, value[:])
	if err != nil {
		return unmarked
	}
	return origin(value[:n])
}

// outputs is what the files of one sink share.
type outputs struct {
	ctx    context.Context
	inputs []source.Input
	source source.Config
	onNote func(string)
	// isPipe caches that fact of each input.
	isPipe map[int]bool
	// kept maps the old name of each recording that was set aside to its new one.
	kept map[string]string
	// incomplete is set once an input has failed.
	incomplete bool
}

func newOutputs(ctx context.Context, inputs []source.Input, config source.Config, onNote func(string)) *outputs {
	return &outputs{ctx: ctx, inputs: inputs, source: config, onNote: onNote, isPipe: map[int]bool{}, kept: map[string]string{}}
}

func (o *outputs) note(format string, args ...any) {
	if o.onNote != nil {
		o.onNote(fmt.Sprintf(format, args...))
	}
}

func (o *outputs) originOf(stamp interop.Stamp) origin {
	if !stamp.Received.IsZero() {
		return fromLive
	}
	isPipe, known := o.isPipe[stamp.Input]
	if !known {
		// Nothing is known of an input that a roster has added, so it may be one.
		isPipe = stamp.Input < 0 || stamp.Input >= len(o.inputs) || o.inputs[stamp.Input].IsPipe()
		o.isPipe[stamp.Input] = isPipe
	}
	// An answer without a length or a tag may be a camera's that began with a long backlog.
	if isPipe || stamp.Version == "" && o.inputs[stamp.Input].IsURL() {
		return fromPipe
	}
	return fromFiles
}

// inputEnded hears of each input's ending.
func (o *outputs) inputEnded(ending Ending, err error) {
	o.incomplete = o.incomplete || err != nil || ending == Discard || ending == KeepPartial
}

// sharedEnding keeps an output that lacks an input from replacing an earlier one. The paths are of files that go together.
func (o *outputs) sharedEnding(ending Ending, paths ...string) Ending {
	if ending != Finish || !o.incomplete {
		return ending
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !isStream(path) {
			o.note("an input failed, so the earlier %s stays, and this job's is %s", path, atomicfile.PartialName(path))
			return KeepPartial
		}
	}
	return ending
}

// isRecording reports whether a partial file holds something that may not be had again.
func isRecording(partial string) bool {
	info, err := os.Stat(partial)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && originOf(partial) != fromFiles
}

// setAside renames an earlier recording of an output to NAME.DATE-TIME.EXT, by when it was last written.
func (o *outputs) setAside(recording, output string) error {
	info, err := os.Stat(recording)
	if err != nil {
		return err
	}
	extension := filepath.Ext(output)
	stem := strings.TrimSuffix(output, extension) + info.ModTime().Format(".20060102-150405")
	name := stem + extension
	for count := 2; exists(name); count++ {
		name = fmt.Sprintf("%s-%d%s", stem, count, extension)
	}
	if err := os.Rename(recording, name); err != nil {
		return err
	}
	o.kept[recording] = name
	o.note("the earlier recording %s is kept as %s", recording, name)
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var errBeingWritten = errors.New("another job, or another output of this one, is writing it")

// lockPartial opens an output's partial name for this job alone, after setting aside any recording that has it.
func (o *outputs) lockPartial(output string) (*os.File, error) {
	name := atomicfile.PartialName(output)
	lock, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	isTaken := errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
	locked, _ := lock.Stat()
	named, _ := os.Stat(name)
	if !isTaken && os.SameFile(locked, named) && !isRecording(name) {
		return lock, nil
	}
	defer func() { _ = lock.Close() }()
	if isTaken || !os.SameFile(locked, named) {
		return nil, errBeingWritten
	}
	if err := o.setAside(name, output); err != nil {
		return nil, err
	}
	return o.lockPartial(output)
}

// hold says that the file is about to get something of that origin.
func (f *file) hold(from origin) {
	if from == f.origin || from == fromFiles && f.origin != unmarked || f.origin == fromLive {
		return
	}
	f.origin = from
	f.mark()
}

func (f *file) mark() {
	if !f.stream {
		// Without the mark, a later job keeps a partial file whatever it holds.
		_ = unix.Fsetxattr(int(f.handle.Fd()), originAttribute, []byte(f.origin), 0)
	}
}

// takeName renames the whole file. What had the name is set aside if it is a recording. A pipe's results count as one
// only in a folder, where the user did not choose the name.
func (f *file) takeName() error {
	earlier := originOf(f.path)
	if earlier == fromLive || earlier == fromPipe && f.inFolder || earlier == unmarked && f.origin == fromLive && exists(f.path) {
		if err := f.outputs.setAside(f.path, f.path); err != nil {
			return err
		}
	}
	return os.Rename(atomicfile.PartialName(f.path), f.path)
}
