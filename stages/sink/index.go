package sink

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
)

// index says where each frame was written. A nil one does nothing.
type index struct {
	lines *Lines
	files *perInput[*rowFile]
	// ended holds what became of each file, by its key.
	ended map[int]endedFile
	// pieces, if not nil, keep each input's lines beside its record. The index is then made of them, in order.
	pieces *perInput[*Lines]
	kept   bool
}

type endedFile struct {
	ending Ending
	// rows is how many it was left with.
	rows int
}

func createIndex(path string, files *perInput[*rowFile], j *journal) (*index, error) {
	lines, err := createLines(files.outputs, path)
	if err != nil {
		return nil, err
	}
	x := &index{lines: lines, files: files, ended: map[int]endedFile{}, pieces: j.pieces(), kept: lines.file.stream}
	return x, x.relink(atomicfile.PartialName(path), x.followPartial)
}

func (x *index) add(stamp interop.Stamp, line jsonline.Index) error {
	if x == nil {
		return nil
	}
	x.lines.hold(x.files.originOf(stamp))
	err := x.pieces.use(stamp, func(l *Lines) error { return l.Write(line) })
	if err != nil || x.pieces != nil && !x.lines.file.stream {
		return err
	}
	line.File = x.files.path(stamp.Input)
	x.kept = x.kept || line.File == Stdout
	return x.lines.Write(line)
}

func (x *index) fileEnded(key int, how endedFile) error {
	if x == nil {
		return nil
	}
	x.kept = x.kept || how.ending != Discard
	x.ended[key] = how
	return x.pieces.end(key, how.ending)
}

// resume takes in the lines of a file that an earlier job wrote.
func (x *index) resume(key int) error {
	if x == nil {
		return nil
	}
	x.kept = true
	x.ended[key] = endedFile{Finish, math.MaxInt}
	if x.lines.file.stream {
		return cmp.Or(x.copyPiece(key), x.lines.file.Flush())
	}
	return nil
}

// close keeps the index of a job that failed, as a partial one, if any file that it names was kept.
func (x *index) close(ending Ending) error {
	switch {
	case x == nil:
		return nil
	case !x.kept:
		ending = Discard
	case ending == Discard:
		ending = KeepPartial
	}
	complete := func() error { return nil }
	switch {
	case x.lines.file.stream:
	case x.pieces != nil:
		complete = x.assemble
	case slices.ContainsFunc(slices.Collect(maps.Values(x.ended)), func(e endedFile) bool { return e.ending != Finish }):
		complete = x.correct
	}
	_, err := x.lines.file.end(ending, func() (bool, error) {
		err := complete()
		valid, sealErr := x.lines.seal()
		return valid, cmp.Or(err, sealErr)
	})
	return cmp.Or(err, x.relink(x.lines.file.path, func(name string) string { return x.files.kept[name] }))
}

func (x *index) assemble() (err error) {
	for _, key := range slices.Sorted(maps.Keys(x.ended)) {
		if err == nil && x.ended[key].ending != Discard {
			err = x.copyPiece(key)
		}
	}
	if err := cmp.Or(err, x.lines.file.Flush()); err != nil {
		return err
	}
	// A recording's piece is never resumed from, and a later job would only set it aside.
	for key, how := range x.ended {
		if piece := how.ending.name(x.pieces.path(key)); originOf(piece) == fromLive || originOf(piece) == fromPipe {
			err = cmp.Or(err, os.Remove(piece))
		}
	}
	return err
}

func (x *index) copyPiece(key int) error {
	piece, err := os.Open(x.ended[key].ending.name(x.pieces.path(key)))
	if err != nil {
		return err
	}
	defer func() { _ = piece.Close() }()
	return copyLines(x.lines.encoder, piece, func(line jsonline.Index) string { return x.holder(key, line) })
}

// holder returns the name that a line's file has been left with, or "" if that does not hold the row.
func (x *index) holder(key int, line jsonline.Index) string {
	if line.Row >= x.ended[key].rows {
		return ""
	}
	return x.ended[key].ending.name(x.files.path(key))
}

// correct writes the lines again, so that they name only files and rows that exist.
func (x *index) correct() error {
	f := x.lines.file
	_, unwritten := x.lines.seal()
	if err := os.Remove(atomicfile.PartialName(f.path)); err != nil {
		return err
	}
	fresh, err := os.Create(atomicfile.PartialName(f.path))
	if err != nil {
		return err
	}
	old := f.handle
	defer func() { _ = old.Close() }()
	f.handle = fresh
	f.Reset(fresh)
	f.mark()
	x.lines.encoder = jsonline.NewEncoder(f) // an encoder keeps its first failure
	keys := map[string]int{}
	for key := range x.ended {
		keys[x.files.path(key)] = key
	}
	err = copyLines(x.lines.encoder, &drain{file: old, frees: true}, func(line jsonline.Index) string { return x.holder(keys[line.File], line) })
	return cmp.Or(unwritten, err)
}

// copyLines gives each line the file that rename returns, and leaves it out if that is "".
func copyLines(to *json.Encoder, from io.Reader, rename func(jsonline.Index) string) error {
	for decoder := json.NewDecoder(from); decoder.More(); {
		var line jsonline.Index
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		if line.File = rename(line); line.File == "" {
			continue
		}
		if err := to.Encode(line); err != nil {
			return err
		}
	}
	return nil
}

// relink makes an earlier index, if it has just been set aside, follow the recordings that it names. follow returns a
// file's new name, or "".
func (x *index) relink(earlier string, follow func(name string) string) error {
	path := x.files.kept[earlier]
	if path == "" {
		return nil
	}
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	fresh, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithExistingPermissions())
	if err != nil {
		return writeFailure(path, err)
	}
	defer func() { _ = fresh.Cleanup() }()
	names, out := map[string]string{}, bufio.NewWriter(fresh)
	err = copyLines(jsonline.NewEncoder(out), old, func(line jsonline.Index) string {
		if names[line.File] == "" {
			names[line.File] = cmp.Or(follow(line.File), line.File)
		}
		return names[line.File]
	})
	// A job that was killed may have left half a line. A file that is no index stays as it is.
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) || !slices.ContainsFunc(slices.Collect(maps.Keys(names)), func(name string) bool { return names[name] != name }) {
		return nil
	}
	if err := out.Flush(); err != nil {
		return writeFailure(path, err)
	}
	return writeFailure(path, fresh.CloseAtomicallyReplace())
}

// followPartial sets aside the recording that an earlier partial index names, unless that has been done. The lines of a
// job that was killed have the name that the file would have had.
func (x *index) followPartial(name string) string {
	extension := filepath.Ext(name)
	output := strings.TrimSuffix(strings.TrimSuffix(name, extension), ".partial") + extension
	if isRecording(atomicfile.PartialName(output)) {
		if lock, err := x.files.lockPartial(output); err == nil { // otherwise it is another job's, and stays
			_ = os.Remove(lock.Name())
			_ = lock.Close()
		}
	}
	return x.files.kept[atomicfile.PartialName(output)]
}
