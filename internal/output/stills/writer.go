// Package stills writes a picture file for each of some frames, named by the frame's number.
//
// The output is a pattern such as frames/f_%06d.png, which holds one input, or a folder. In a folder an input's
// pictures go into NAME.KIND/, and NAME.KIND.index lists them. That list stands for the pictures wherever one file is
// expected of each input: it carries the input's name, and its record for resuming.
package stills

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

const listSuffix = ".index"

// Config says where pictures go.
type Config struct {
	// Path is a pattern or a folder.
	Path string
	// Kind, such as "frames", and Extension, such as "jpg", name the files in a folder.
	Kind, Extension string
	// Index is the path of an index of all inputs' pictures, or empty.
	Index string
	// Settings are passed to [perinput.NewJournal].
	Settings map[string]string
	// NamesAtOnce gives each picture its name as soon as it is written, as a live input's pictures get theirs. By default
	// an input's pictures keep their partial names until the input has finished.
	NamesAtOnce bool
}

// patternBeside returns the pattern of the pictures that a list in a folder names.
func (c Config) patternBeside(list string) pattern {
	return pattern{folder: strings.TrimSuffix(list, listSuffix) + "/", field: "%06d", after: "." + c.Extension}
}

// Check fails if the output does not suit the inputs, or if it would overwrite an input or one of the other outputs.
func (c Config) Check(inputs []source.Input, others ...string) error {
	var patterns []pattern
	var lists []string
	single, isPattern := parsePattern(c.Path)
	switch {
	case perinput.IsFolder(c.Path):
		lists = perinput.Paths(c.Path, inputs, c.Kind+listSuffix)
		for _, list := range lists {
			patterns = append(patterns, c.patternBeside(list))
		}
	case !isPattern:
		return fmt.Errorf("output %q: a picture for each frame needs a folder that ends in /, or a name such as %s",
			c.Path, "f_%06d."+c.Extension)
	case len(inputs) != 1:
		return fmt.Errorf("%s holds one input, and there are %d: give a folder that ends in /", c.Path, len(inputs))
	default:
		patterns = []pattern{single}
	}
	others = slices.Concat(others, lists, []string{c.Index})
	return cmp.Or(atomicfile.CheckOverwrites(inputs, others...), checkOverwrites(inputs, patterns))
}

// Writer writes pictures, and their lists and index.
type Writer struct {
	// Journal is nil unless the output is a folder. The caller ends inputs through it.
	Journal *perinput.Journal
	// Lists is nil unless the output is a folder.
	Lists *perinput.Files[*lines.Writer]

	group  *atomicfile.Group
	config Config
	// sets holds the pictures of each input that has not ended.
	sets map[int]*set
	// index is nil if no index was asked for.
	index *index
}

// set is one input's pictures.
type set struct {
	pattern pattern
	origin  atomicfile.Origin
	// first is the stamp of the first picture.
	first interop.Stamp
	// written has the lines of the pictures. It stays empty for a live input, whose lines go out at once.
	written []jsonline.Index
	// err is why the input's own folder could not be made. The other inputs carry on.
	err error
}

// Create fails at once if an output cannot be written. [Writer.Close] must follow.
func Create(group *atomicfile.Group, config Config) (w *Writer, err error) {
	w = &Writer{group: group, config: config, sets: map[int]*set{}}
	if perinput.IsFolder(config.Path) {
		w.Lists, err = perinput.Create(group, config.Path, config.Kind+listSuffix, lines.Begin)
		w.Journal = perinput.NewJournal(w.Lists, config.Settings, nil)
	} else {
		err = makeFolder(filepath.Dir(config.Path))
	}
	if err == nil && config.Index != "" {
		w.index, err = createIndex(group, config.Index)
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds a frame's encoded picture, and returns the name that it has or will have. The name is empty if the input's
// own folder cannot be made, and [Writer.EndInput] then reports the cause.
func (w *Writer) Write(stamp interop.Stamp, encoded []byte) (path string, err error) {
	w.Journal.Observe(stamp)
	s, err := w.setOf(stamp)
	if err != nil || s.err != nil {
		return "", err
	}
	line := jsonline.Index{FrameFields: jsonline.FieldsOf(stamp), File: s.pattern.path(stamp.Number)}
	if err := w.writeFile(s, line.File, encoded); err != nil {
		return "", err
	}
	if s.origin != atomicfile.FromLive {
		s.written = append(s.written, line)
		return line.File, nil
	}
	listErr := w.Lists.Use(stamp, func(list *lines.Writer) error { return list.Encode(line, true) })
	return line.File, cmp.Or(listErr, w.index.add(s.origin, line))
}

func (w *Writer) setOf(stamp interop.Stamp) (*set, error) {
	if s := w.sets[stamp.Input]; s != nil {
		return s, nil
	}
	s := &set{origin: w.group.OriginOf(stamp), first: stamp}
	if w.Lists == nil {
		if stamp.Input != 0 {
			return nil, fmt.Errorf("%s holds one input: give a folder that ends in /", w.config.Path)
		}
		s.pattern, _ = parsePattern(w.config.Path)
	} else {
		// Opening the list names the input, and keeps other jobs away from its pictures.
		s.err = errListNotOpen
		_ = w.Lists.Use(stamp, func(*lines.Writer) error {
			s.pattern = w.config.patternBeside(w.Lists.Path(stamp.Input))
			s.err = makeFolder(s.pattern.folder)
			return nil
		})
	}
	w.sets[stamp.Input] = s
	return s, nil
}

// errListNotOpen is hidden by the list's own error, which says why.
var errListNotOpen = errors.New("the list of its pictures could not be made")

func (w *Writer) namesAtOnce(s *set) bool {
	return w.config.NamesAtOnce || s.origin == atomicfile.FromLive
}

func (w *Writer) writeFile(s *set, path string, encoded []byte) error {
	file, err := w.group.Create(path)
	if err != nil {
		return err
	}
	file.InFolder = w.Lists != nil
	file.AddOrigin(s.origin)
	ending := atomicfile.KeepPartial
	if w.namesAtOnce(s) {
		ending = atomicfile.Finish
	}
	_, err = file.End(ending, func() (valid bool, err error) {
		_, _ = file.Write(encoded) // Flush repeats the error
		err = file.Flush()
		return err == nil, err
	})
	return err
}

// HasPictures reports whether every picture in an input's list is there.
func (w *Writer) HasPictures(input int) bool {
	err := w.readList(input, atomicfile.Finish, func(line jsonline.Index) error {
		info, err := os.Stat(line.File)
		if err == nil && info.Size() == 0 {
			return os.ErrNotExist // a power cut has lost the contents
		}
		return err
	})
	return err == nil
}

// Resume reports whether an earlier job has finished an input. If so, it adds the input's lines to the index.
func (w *Writer) Resume(input int) (bool, error) {
	if !w.Journal.IsFinished(input) || !w.HasPictures(input) {
		return false, nil
	}
	return true, w.indexList(input, atomicfile.Finish)
}

// EndInput names, keeps or removes an input's pictures.
func (w *Writer) EndInput(input int, ending atomicfile.Ending) error {
	s := w.sets[input]
	if s == nil {
		return nil
	}
	delete(w.sets, input)
	if s.err != nil {
		return cmp.Or(w.Lists.End(input, atomicfile.Discard), s.err)
	}
	kept, err := w.endPictures(s, ending)
	if err != nil {
		ending = atomicfile.KeepPartial
	}
	if w.Lists == nil {
		return cmp.Or(err, w.index.add(s.origin, kept...))
	}
	for _, line := range kept {
		err = cmp.Or(err, w.Lists.Use(s.first, func(list *lines.Writer) error { return list.Encode(line, false) }))
	}
	err = cmp.Or(err, w.Lists.End(input, ending))
	if err != nil || len(kept) == 0 {
		return err
	}
	return w.indexList(input, ending)
}

// endPictures returns the lines of the pictures that are left, with the names that they are left with.
func (w *Writer) endPictures(s *set, ending atomicfile.Ending) (kept []jsonline.Index, err error) {
	for _, line := range s.written {
		partial := atomicfile.PartialName(line.File)
		switch {
		case w.namesAtOnce(s):
		case ending == atomicfile.Discard:
			_ = os.Remove(partial) // the caller has the failure that matters
		case ending == atomicfile.KeepPartial || err != nil:
			line.File = partial
		default:
			if err = w.group.FinishLater(line.File, s.origin, w.Lists != nil); err != nil {
				line.File = partial
			}
		}
		kept = append(kept, line)
	}
	if ending == atomicfile.Discard {
		if w.Lists != nil {
			_ = os.Remove(s.pattern.folder) // it stays unless it is empty
		}
		return nil, nil
	}
	if ending == atomicfile.Finish && err == nil && len(s.written) > 0 {
		err = w.removeEarlier(s)
	}
	return kept, err
}

// removeEarlier removes the pictures that an earlier job made of other frames of a finished input, unless they are
// recordings. Under a pattern it only tells of them, since the user may be filling the pattern in several jobs.
func (w *Writer) removeEarlier(s *set) error {
	earlier := s.pattern.existing()
	for _, line := range s.written {
		delete(earlier, line.Frame)
	}
	if w.Lists == nil {
		if len(earlier) > 0 {
			w.group.Note("%s also matches %d earlier pictures, which this job did not write", w.config.Path, len(earlier))
		}
		return nil
	}
	if s.origin != atomicfile.FromFiles {
		return nil
	}
	// Where the file system keeps no origins, the earlier pictures are unmarked as the new ones are.
	own := atomicfile.OriginOfFile(s.written[0].File)
	for _, path := range slices.Concat(slices.Collect(maps.Values(earlier)),
		slices.Collect(maps.Values(s.pattern.partial().existing()))) {
		if atomicfile.OriginOfFile(path) != own {
			continue
		}
		if err := os.Remove(path); err != nil {
			return atomicfile.WriteError(path, err)
		}
	}
	return nil
}

// Close ends the inputs that are still open, and then the index.
func (w *Writer) Close(ending atomicfile.Ending) (err error) {
	for _, input := range slices.Sorted(maps.Keys(w.sets)) {
		err = cmp.Or(err, w.EndInput(input, ending))
	}
	return cmp.Or(err, w.closeIndex(ending))
}
