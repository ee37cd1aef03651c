package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
)

// index says where each frame was written. A nil one does nothing.
type index struct {
	lines *Lines
	// files are those that the lines name, and endings what became of each.
	files   []string
	endings map[int]Ending
	// pieces, if not nil, keep each input's lines beside its record. The index is then made of them, in order.
	pieces *perInput[*Lines]
	kept   bool
}

type indexLine struct {
	frameFields
	File string `json:"file"`
	Row  int    `json:"row"`
	// Inferred is given only for a model's outputs.
	Inferred *bool `json:"inferred,omitempty"`
}

func createIndex(ctx context.Context, path string, files []string, j *journal) (*index, error) {
	lines, err := CreateLines(ctx, path)
	if err != nil {
		return nil, err
	}
	return &index{lines: lines, files: files, endings: map[int]Ending{}, pieces: j.pieces(ctx), kept: lines.file.stream}, nil
}

func (x *index) add(file int, line indexLine) (err error) {
	if x == nil {
		return nil
	}
	if err = x.pieces.use(file, func(l *Lines) error { return l.Write(line) }); err != nil || x.pieces != nil && !x.lines.file.stream {
		return err
	}
	line.File = x.files[file]
	x.kept = x.kept || line.File == Stdout
	return x.lines.Write(line)
}

func (x *index) fileEnded(file int, ending Ending) error {
	if x == nil {
		return nil
	}
	x.kept, x.endings[file] = x.kept || ending != Discard, ending
	return x.pieces.end(file, ending)
}

// resume takes in the lines of a file that an earlier job wrote.
func (x *index) resume(file int) error {
	if x == nil {
		return nil
	}
	if x.kept, x.endings[file] = true, Finish; x.lines.file.stream {
		return cmp.Or(x.copyPiece(file), x.lines.file.Flush())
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
	switch {
	case x.lines.file.stream:
		return x.lines.Close(ending)
	case x.pieces != nil:
		return x.lines.file.end(ending, x.assemble)
	case slices.ContainsFunc(slices.Collect(maps.Values(x.endings)), func(e Ending) bool { return e != Finish }):
		return x.lines.file.end(ending, x.correct)
	}
	return x.lines.Close(ending)
}

func (x *index) assemble() (err error) {
	for _, file := range slices.Sorted(maps.Keys(x.endings)) {
		if err == nil && x.endings[file] != Discard {
			err = x.copyPiece(file)
		}
	}
	return err
}

func (x *index) copyPiece(file int) error {
	piece, err := os.Open(x.endings[file].name(x.pieces.paths[file]))
	if err != nil {
		return err
	}
	defer func() { _ = piece.Close() }()
	return x.copyLines(piece, func(string) string { return x.endings[file].name(x.files[file]) })
}

// correct writes the lines again, so that they name only files that exist.
func (x *index) correct() error {
	f := x.lines.file
	if err := errors.Join(f.Flush(), os.Remove(partialName(f.path))); err != nil {
		return err
	}
	fresh, err := os.Create(partialName(f.path))
	if err != nil {
		return err
	}
	old := f.handle
	defer func() { _ = old.Close() }()
	f.handle = fresh
	f.Reset(fresh)
	endings := map[string]Ending{}
	for file, ending := range x.endings {
		endings[x.files[file]] = ending
	}
	return x.copyLines(io.NewSectionReader(old, 0, 1<<62), func(name string) string { return endings[name].name(name) })
}

// copyLines leaves out those whose file is renamed to nothing.
func (x *index) copyLines(from io.Reader, rename func(string) string) error {
	for decoder := json.NewDecoder(from); decoder.More(); {
		var line indexLine
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		if line.File = rename(line.File); line.File == "" {
			continue
		}
		if err := x.lines.encoder.Encode(line); err != nil {
			return err
		}
	}
	return nil
}
