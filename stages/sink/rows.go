package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// rowWriter writes a row for each frame into one file, or a file for each input, and keeps the index.
type rowWriter struct {
	format Format
	// spec made the rows, if they are pictures.
	spec    *convert.Spec
	files   *perInput[*rowFile]
	folder  bool
	index   *index
	journal *journal
	// misfits holds the inputs with a row whose shape is not that of its file's others.
	misfits map[int]error
}

func createRowWriter(ctx context.Context, path string, format Format, index string, inputs []source.Input, settings Settings) (w *rowWriter, err error) {
	w = &rowWriter{format: format, folder: IsFolder(path), misfits: map[int]error{}, journal: newJournal(path, string(format), inputs, settings, nil)}
	create := func(ctx context.Context, path string) (*rowFile, error) {
		f, err := createFile(ctx, path)
		return &rowFile{file: f, owner: w}, err
	}
	if w.files, err = newPerInput(ctx, path, inputs, string(format), create); err == nil {
		w.journal.cover(w.files.paths)
	}
	if err == nil && index != "" {
		w.index, err = createIndex(ctx, index, w.files.paths, w.journal)
	}
	if err != nil {
		return nil, errors.Join(err, w.close(Discard))
	}
	return w, nil
}

func (w *rowWriter) write(input int, line indexLine, row []infer.Array, settle bool) error {
	key := 0
	if w.folder {
		key = input
	}
	return w.files.use(key, func(f *rowFile) error {
		for i, like := range f.like {
			if !slices.Equal(row[i].Shape, like.Shape) {
				w.misfits[input] = cmp.Or(w.misfits[input], w.misfit(row[i], like, f.path))
				return nil
			}
		}
		f.key = key
		if err := f.add(row, settle); err != nil {
			return f.failure(err)
		}
		line.Row = f.rows - 1
		return w.index.add(key, line)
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
	if !w.folder {
		return w.misfits[input]
	}
	if w.misfits[input] != nil {
		ending = Discard
	}
	return cmp.Or(w.misfits[input], w.files.end(input, ending))
}

func (w *rowWriter) close(ending Ending) error {
	return cmp.Or(w.files.close(ending), w.index.close(ending))
}
