package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// rowWriter writes a row for each frame into one file, or a file for each input, and keeps the index.
type rowWriter struct {
	format Format
	// spec made the rows, if they are pictures.
	spec    *convert.Spec
	files   *perInput[*rowFile]
	index   *index
	journal *journal
	// misfits holds the inputs with a row whose shape is not that of its file's others.
	misfits map[int]error
}

func createRowWriter(o *outputs, path string, format Format, index string, settings Settings) (w *rowWriter, err error) {
	w = &rowWriter{format: format, misfits: map[int]error{}}
	w.files, err = newPerInput(o, path, string(format), func(f *file) (*rowFile, error) { return &rowFile{file: f, owner: w}, nil })
	w.journal = newJournal(w.files, settings, nil)
	if err == nil && index != "" {
		w.index, err = createIndex(index, w.files, w.journal)
	}
	if err != nil {
		return nil, errors.Join(err, w.close(Discard))
	}
	return w, nil
}

func (w *rowWriter) write(stamp interop.Stamp, line jsonline.Index, row []infer.Array, settle bool) error {
	input := stamp.Input
	return w.files.use(stamp, func(f *rowFile) error {
		for i, like := range f.like {
			if !slices.Equal(row[i].Shape, like.Shape) {
				w.misfits[input] = cmp.Or(w.misfits[input], w.misfit(row[i], like, f.path))
				return nil
			}
		}
		f.key = w.files.key(input)
		if err := f.add(row, settle); err != nil {
			return f.failure(err)
		}
		line.Row = f.rows - 1
		return w.index.add(stamp, line)
	})
}

func (w *rowWriter) misfit(row, like infer.Array, path string) error {
	if w.spec == nil {
		return fmt.Errorf("its output %s has the shape %v, and %s holds %v: give --size, or a folder as the output", row.Name, row.Shape, path, like.Shape)
	}
	its, held := sizedBy(*w.spec, row.Shape), sizedBy(*w.spec, like.Shape)
	return fmt.Errorf("it is %dx%d, and %s holds %dx%d: give --size, or a folder as the output", its.Width, its.Height, path, held.Width, held.Height)
}

func (w *rowWriter) resume(input int) (bool, error) {
	if !w.journal.finished(input) {
		return false, nil
	}
	return true, w.index.resume(input)
}

func (w *rowWriter) endInput(input int, ending Ending) error {
	if w.files.folder == nil {
		return w.misfits[input]
	}
	if f := w.files.open[input]; w.misfits[input] != nil && (f == nil || f.origin == fromFiles) {
		ending = Discard
	} else if w.misfits[input] != nil {
		ending = KeepPartial
	}
	return cmp.Or(w.misfits[input], w.files.end(input, ending))
}

func (w *rowWriter) close(ending Ending) error {
	if w.files == nil {
		return nil
	}
	shared := []string{w.files.shared}
	if w.index != nil && !w.index.lines.file.stream {
		shared = append(shared, w.index.lines.file.path)
	}
	sharedEnding := w.files.sharedEnding(ending, shared...)
	if w.files.folder == nil {
		ending = sharedEnding
	}
	err := w.files.close(ending)
	if err != nil && sharedEnding == Finish {
		sharedEnding = KeepPartial
	}
	return cmp.Or(err, w.index.close(sharedEnding))
}
