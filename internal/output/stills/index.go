package stills

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

// index has a line for each picture that the job leaves. A nil *index is one that was not asked for.
type index struct {
	lines    *lines.Writer
	hasLines bool
	// lists holds how each input's list has ended. The lists are copied at the end, in the order of the inputs.
	lists map[int]atomicfile.Ending
}

func createIndex(group *atomicfile.Group, path string) (*index, error) {
	writer, err := lines.Create(group, path)
	if err != nil {
		return nil, err
	}
	return &index{lines: writer, lists: map[int]atomicfile.Ending{}}, nil
}

func (x *index) add(origin atomicfile.Origin, added ...jsonline.Index) error {
	if x == nil {
		return nil
	}
	for _, line := range added {
		x.hasLines = true
		x.lines.AddOrigin(origin)
		if err := x.lines.Encode(line, line.IsLive()); err != nil {
			return err
		}
	}
	return nil
}

// indexList adds an input's list to the index: at once if the index is a stream, and otherwise when it closes.
func (w *Writer) indexList(input int, ending atomicfile.Ending) error {
	switch {
	case w.index == nil:
	case w.index.lines.File.IsStream:
		return w.copyList(input, ending)
	default:
		w.index.lists[input] = ending
	}
	return nil
}

func (w *Writer) copyList(input int, ending atomicfile.Ending) error {
	origin := atomicfile.OriginOfFile(ending.Name(w.Lists.Path(input)))
	return w.readList(input, ending, func(line jsonline.Index) error { return w.index.add(origin, line) })
}

// readList visits the lines of an input's list. The output folder may have moved since the list was written, so each
// line's file is given as this job would name it.
func (w *Writer) readList(input int, ending atomicfile.Ending, visit func(jsonline.Index) error) error {
	path := w.Lists.Path(input)
	list, err := os.Open(ending.Name(path))
	if err != nil {
		return err
	}
	defer func() { _ = list.Close() }()
	folder := w.config.patternBeside(path).folder
	for decoder := json.NewDecoder(list); decoder.More(); {
		var line jsonline.Index
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		line.File = folder + filepath.Base(line.File)
		if err := visit(line); err != nil {
			return err
		}
	}
	return nil
}

// closeIndex ends the index. The index of a failed job is kept as a partial file if it names any picture.
func (w *Writer) closeIndex(ending atomicfile.Ending) (err error) {
	x := w.index
	if x == nil {
		return nil
	}
	for _, input := range slices.Sorted(maps.Keys(x.lists)) {
		err = cmp.Or(err, w.copyList(input, x.lists[input]))
	}
	switch {
	case !x.hasLines:
		ending = atomicfile.Discard
	case ending == atomicfile.Discard || err != nil:
		ending = atomicfile.KeepPartial
	}
	return cmp.Or(err, x.lines.Close(w.group.SharedEnding(ending, x.lines.File.Path)))
}

// makeFolder fails unless the folder can be made and written to.
func makeFolder(path string) error {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return atomicfile.WriteError(path, err)
	}
	return atomicfile.WriteError(path, unix.Access(path, unix.W_OK))
}
