package sink

import (
	"encoding/json"
	"errors"
	"io"
	"os"
)

// index says where each frame was written. A nil one does nothing.
type index struct {
	lines *Lines
	// moved holds the files that did not get their names: the name that each has, or "" if it is gone.
	moved map[string]string
	kept  bool
}

type indexLine struct {
	FrameFields
	File string `json:"file"`
	Row  int    `json:"row"`
	// Inferred is given only for a model's outputs.
	Inferred *bool `json:"inferred,omitempty"`
}

func createIndex(path string) (*index, error) {
	lines, err := CreateLines(path)
	if err != nil {
		return nil, err
	}
	return &index{lines: lines, moved: map[string]string{}, kept: lines.file.stream}, nil
}

func (x *index) add(line indexLine) error {
	if x == nil {
		return nil
	}
	x.kept = x.kept || line.File == Stdout
	return x.lines.Write(line)
}

func (x *index) fileEnded(path string, ending Ending) {
	if x == nil {
		return
	}
	switch x.kept = x.kept || ending != Discard; ending {
	case KeepPartial:
		x.moved[path] = partialName(path)
	case Discard:
		x.moved[path] = ""
	case Publish:
	}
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
	if len(x.moved) == 0 || ending == Discard || x.lines.file.stream {
		return x.lines.Close(ending)
	}
	return x.lines.file.end(ending, x.correct)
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
	for decoder := json.NewDecoder(io.NewSectionReader(old, 0, 1<<62)); decoder.More(); {
		var line indexLine
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		if name, moved := x.moved[line.File]; moved {
			line.File = name
		}
		if line.File == "" {
			continue
		}
		if err := x.lines.encoder.Encode(line); err != nil {
			return err
		}
	}
	return nil
}
