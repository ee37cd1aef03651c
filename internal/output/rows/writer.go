// Package rows writes a row of arrays for each frame, and an index that says which file and row hold each frame.
package rows

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/arrays"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Config says where rows go.
type Config struct {
	// Path is a file that all inputs share, or a folder.
	Path   string
	Format arrays.Format
	// Spec made the rows. It is nil unless the rows are pictures.
	Spec *convert.Spec
	// Index is the path of the index, or empty.
	Index string
	// Settings and AwaitPublished are passed to [perinput.NewJournal].
	Settings       map[string]string
	AwaitPublished func() error
}

// Writer writes rows and their index.
type Writer struct {
	// Journal is nil unless the output is a folder. The caller tells it of each frame, and ends inputs through it.
	Journal *perinput.Journal

	group *atomicfile.Group
	spec  *convert.Spec
	files *perinput.Files[*file]
	// index is nil if no index was asked for.
	index *index
	// shapeErrors holds an error for each input that had a row whose shape differed from the file's earlier rows.
	shapeErrors map[int]error
}

// file is a row file that tells the index how it has ended.
type file struct {
	*arrays.RowFile
	writer *Writer
	// key is the file's key in writer.files.
	key int
}

func (f *file) Close(ending atomicfile.Ending) error {
	ending, err := f.Complete(ending)
	if f.IsStream || f.writer.index == nil {
		return err
	}
	indexErr := f.writer.index.fileEnded(f.key, outcome{ending, f.Rows()})
	return cmp.Or(err, indexErr)
}

// Create fails at once if an output cannot be written. [Writer.Close] must follow.
func Create(group *atomicfile.Group, config Config) (*Writer, error) {
	w := &Writer{group: group, spec: config.Spec, shapeErrors: map[int]error{}}
	begin := func(f *atomicfile.File) (*file, error) {
		return &file{RowFile: arrays.NewRowFile(f, config.Format, config.Spec), writer: w}, nil
	}
	var err error
	w.files, err = perinput.Create(group, config.Path, string(config.Format), begin)
	if err != nil {
		return nil, err
	}
	w.Journal = perinput.NewJournal(w.files, config.Settings, config.AwaitPublished)
	if config.Index == "" {
		return w, nil
	}
	w.index, err = createIndex(group, config.Index, w.files, w.Journal)
	if err != nil {
		return nil, errors.Join(err, w.Close(atomicfile.Discard))
	}
	return w, nil
}

// Write adds a frame's row of each array, and completes and writes the frame's line of the index. With checkpoint it
// leaves the file valid, in case the process is killed.
//
// A row whose shape differs from the file's earlier rows is left out, and [Writer.EndInput] then fails for its input.
func (w *Writer) Write(stamp interop.Stamp, line jsonline.Index, row []infer.Array, checkpoint bool) error {
	return w.useFileFor(stamp, row, func(f *file) error {
		if err := f.Add(row); err != nil {
			return err
		}
		if checkpoint {
			if err := f.Checkpoint(); err != nil {
				return err
			}
		}
		if w.index == nil {
			return nil
		}
		line.Row = f.Rows() - 1
		return w.index.add(stamp, line, f.IsStream)
	})
}

// Clip is some rows of one array, which together hold several frames of an input.
type Clip struct {
	// Stamp is that of any of the frames.
	Stamp interop.Stamp
	// Rows has the shape of one row, and the data of Count rows.
	Rows  infer.Array
	Count int
	// Lines has a line for each frame, whose Row counts from the clip's first row.
	Lines []jsonline.Index
}

// WriteClip is [Writer.Write] for a clip, with a checkpoint at its end.
func (w *Writer) WriteClip(clip Clip) error {
	row := []infer.Array{clip.Rows}
	return w.useFileFor(clip.Stamp, row, func(f *file) error {
		first := f.Rows()
		for data := range slices.Chunk(clip.Rows.Data, len(clip.Rows.Data)/clip.Count) {
			row[0].Data = data
			if err := f.Add(row); err != nil {
				return err
			}
		}
		if err := f.Checkpoint(); err != nil || w.index == nil {
			return err
		}
		for _, line := range clip.Lines {
			line.Row += first
			if err := w.index.add(clip.Stamp, line, f.IsStream); err != nil {
				return err
			}
		}
		return nil
	})
}

// useFileFor calls write with an input's file, unless the row's shape differs from the file's. It then keeps the error
// for the input's end.
func (w *Writer) useFileFor(stamp interop.Stamp, row []infer.Array, write func(*file) error) error {
	return w.files.Use(stamp, func(f *file) error {
		if err := w.checkShapes(f, row); err != nil {
			w.shapeErrors[stamp.Input] = cmp.Or(w.shapeErrors[stamp.Input], err)
			return nil
		}
		f.key = w.files.Key(stamp.Input)
		return write(f)
	})
}

func (w *Writer) checkShapes(f *file, row []infer.Array) error {
	const advice = ": give %s, or a folder as the output"
	for i, layout := range f.Layouts() {
		if slices.Equal(row[i].Shape, layout.Shape) {
			continue
		}
		if w.spec == nil {
			return option.Errorf(option.Size, "its output %s has the shape %v, and %s holds %v"+advice,
				row[i].Name, row[i].Shape, f.Path, layout.Shape, option.Size)
		}
		got := picture.WithRowSize(*w.spec, row[i].Shape)
		held := picture.WithRowSize(*w.spec, layout.Shape)
		return option.Errorf(option.Size, "it is %dx%d, and %s holds %dx%d"+advice,
			got.Width, got.Height, f.Path, held.Width, held.Height, option.Size)
	}
	return nil
}

// Resume reports whether an earlier job has finished an input. If so, it adds the input's lines to the index.
func (w *Writer) Resume(input int) (bool, error) {
	finished := w.Journal.IsFinished(input)
	if !finished || w.index == nil {
		return finished, nil
	}
	return true, w.index.resume(input)
}

// EndInput ends an input's own file, if the output is a folder. It fails if any of the input's rows were left out.
func (w *Writer) EndInput(input int, ending atomicfile.Ending) error {
	shapeErr := w.shapeErrors[input]
	if !w.files.InFolder() {
		return shapeErr
	}
	if shapeErr != nil {
		ending = atomicfile.Discard
		if f, ok := w.files.Opened(input); ok && f.Origin() != atomicfile.FromFiles {
			ending = atomicfile.KeepPartial // a recording cannot be made again
		}
	}
	endErr := w.files.End(input, ending)
	return cmp.Or(shapeErr, endErr)
}

// Close ends the files that are still open, and then the index.
func (w *Writer) Close(ending atomicfile.Ending) error {
	sharedPaths := []string{w.files.SharedPath()}
	if w.index != nil && !w.index.file().IsStream {
		sharedPaths = append(sharedPaths, w.index.file().Path)
	}
	sharedEnding := w.group.SharedEnding(ending, sharedPaths...)
	if !w.files.InFolder() {
		ending = sharedEnding
	}
	err := w.files.Close(ending)
	if w.index == nil {
		return err
	}
	if err != nil && sharedEnding == atomicfile.Finish {
		sharedEnding = atomicfile.KeepPartial
	}
	indexErr := w.index.close(sharedEnding)
	return cmp.Or(err, indexErr)
}
