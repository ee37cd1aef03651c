package arrays

import (
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/internal/output/spool"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Format is the kind of a [RowFile], named by its extension.
type Format string

// The formats. Their values are those of sink.Format.
const (
	NPY         Format = "npy"
	Safetensors Format = "safetensors"
	PNG         Format = "png"
	Raw         Format = "raw"
)

// RowLayout describes every row of one array.
type RowLayout struct {
	Name  string
	DType interop.DType
	Shape []int
	Bytes int
}

// shapeOf returns the shape of an array with the given number of rows.
func (l RowLayout) shapeOf(rows int) []int { return append([]int{rows}, l.Shape...) }

// RowFile holds arrays that have a row for each frame. Only Safetensors can hold several arrays. The first array goes
// straight to the file, and the others wait in spools until the file ends.
type RowFile struct {
	*atomicfile.File
	format Format
	// spec made the rows. Only PNG needs it.
	spec *convert.Spec
	// layouts are taken from the first row.
	layouts []RowLayout
	rows    int
	spools  spool.Set
	sheet   picture.Sheet
}

// NewRowFile owns the file. spec may be nil, except for PNG. [RowFile.Complete] must follow.
func NewRowFile(file *atomicfile.File, format Format, spec *convert.Spec) *RowFile {
	return &RowFile{File: file, format: format, spec: spec}
}

// Layouts describes each array's rows. It is empty until the first row is added.
func (f *RowFile) Layouts() []RowLayout { return f.layouts }

// Rows returns the number of rows. After Complete, it counts only the rows that the file was left with.
func (f *RowFile) Rows() int { return f.rows }

// Add writes a row of each array. The caller must check that the row matches [RowFile.Layouts].
func (f *RowFile) Add(row []infer.Array) error {
	if f.rows == 0 {
		if err := f.begin(row); err != nil {
			return f.WrapError(err)
		}
	}
	err := f.writeRow(row)
	f.rows++ // after a failure, sealing counts the rows that are whole
	return f.WrapError(err)
}

func (f *RowFile) begin(row []infer.Array) (err error) {
	f.layouts = make([]RowLayout, len(row))
	for i, array := range row {
		f.layouts[i] = RowLayout{array.Name, array.DType, slices.Clone(array.Shape), len(array.Data)}
	}
	if _, err := f.Write(f.header(false)); err != nil {
		return err
	}
	f.spools, err = spool.Create(f.Path, len(row)-1)
	return err
}

func (f *RowFile) writeRow(row []infer.Array) error {
	if f.format == PNG {
		f.sheet.Add(picture.WithRowSize(*f.spec, row[0].Shape), f.rows, row[0].Data)
		return nil
	}
	if _, err := f.Write(row[0].Data); err != nil {
		return err
	}
	for i, s := range f.spools {
		if _, err := s.Write(row[i+1].Data); err != nil {
			return err
		}
	}
	if f.Origin() == atomicfile.FromFiles {
		return nil
	}
	// A recording's rows must not wait in memory, where a full disk would strand many small rows.
	return f.spools.Flush()
}

// header returns nil for a format that has no header. Until the spools are appended, their arrays have no rows.
func (f *RowFile) header(spoolsAppended bool) []byte {
	switch f.format {
	case NPY:
		return npyHeader(f.layouts[0].DType, f.layouts[0].shapeOf(f.rows))
	case Safetensors:
		rows := make([]int, len(f.layouts))
		for i := range rows {
			if i == 0 || spoolsAppended {
				rows[i] = f.rows
			}
		}
		return safetensorsHeader(f.layouts, rows)
	}
	return nil
}

// Checkpoint makes the file valid as it stands, in case the process is killed.
func (f *RowFile) Checkpoint() error { return f.WrapError(f.updateHeader(false)) }

func (f *RowFile) updateHeader(spoolsAppended bool) error {
	if err := f.Flush(); err != nil {
		return err
	}
	header := f.header(spoolsAppended)
	if header == nil {
		return nil
	}
	_, err := f.Handle.WriteAt(header, 0)
	return err
}

// Complete ends the file, and returns the ending that it really had. A file with no rows is discarded.
func (f *RowFile) Complete(ending atomicfile.Ending) (atomicfile.Ending, error) {
	defer f.spools.Close()
	if f.rows == 0 {
		ending = atomicfile.Discard
	}
	return f.End(ending, f.seal)
}

func (f *RowFile) seal() (valid bool, err error) {
	if f.format == PNG {
		err = cmp.Or(f.sheet.Encode(f), f.Flush())
		return err == nil, err
	}
	if f.IsStream {
		return true, f.Flush()
	}
	err = cmp.Or(f.Flush(), f.spools.Flush())
	f.truncate(f.rows)
	punchHoles := false
	if len(f.spools) > 0 {
		var full error
		_, punchHoles, full = spool.MakeRoom(f.Handle, f.rows, f.truncate)
		err = cmp.Or(err, full)
	}
	if f.rows == 0 {
		return false, err
	}
	f.Reset(f.Handle) // forget any failed write, and the bytes that it left in the buffer
	writeErr := cmp.Or(f.appendSpools(punchHoles), f.updateHeader(true))
	return writeErr == nil, cmp.Or(err, writeErr)
}

func (f *RowFile) appendSpools(punchHoles bool) error {
	if _, err := f.Handle.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	for _, s := range f.spools {
		if _, err := io.Copy(f.Handle, spool.NewReader(s.Handle, punchHoles)); err != nil {
			return err
		}
	}
	return nil
}

// truncate cuts every array to the given number of rows, or to fewer if an array lacks some of those rows on disk. It
// returns the size that the complete file will have.
func (f *RowFile) truncate(rows int) (total int64) {
	handles := []*os.File{f.Handle}
	for _, s := range f.spools {
		handles = append(handles, s.Handle)
	}
	// Only the file itself has a header before its data.
	starts := make([]int64, len(handles))
	starts[0] = int64(len(f.header(false)))

	for i, handle := range handles {
		if rowBytes := int64(f.layouts[i].Bytes); rowBytes > 0 {
			written := max(atomicfile.SizeOf(handle)-starts[i], 0)
			rows = min(rows, int(written/rowBytes))
		}
	}
	f.rows = rows
	for i, handle := range handles {
		size := starts[i] + int64(rows)*int64(f.layouts[i].Bytes)
		if size < atomicfile.SizeOf(handle) {
			_ = handle.Truncate(size) // shortening a file needs no space
		}
		total += size
	}
	return total
}
