package sink

import (
	"cmp"
	"io"
	"os"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// rowFile holds arrays with a row for each frame. Only a .safetensors holds more than one, and all but its first wait
// in spools.
type rowFile struct {
	*file
	// key is its place among its owner's files.
	key   int
	owner *rowWriter
	// like is the first row. Only the lengths of its data count.
	like   []infer.Array
	rows   int
	spools []*spool
	sheet  sheet
}

// add writes a row. With settle it also makes the file valid as it stands, in case the process is killed.
func (f *rowFile) add(row []infer.Array, settle bool) (err error) {
	if f.rows == 0 {
		f.like, f.spools = row, make([]*spool, len(row)-1)
		_, err = f.Write(f.header(false))
		for i := 0; i < len(f.spools) && err == nil; i++ {
			f.spools[i], err = createSpool(f.path)
		}
		if err != nil {
			return err
		}
	}
	if f.owner.format == PNG {
		f.sheet.add(sizedBy(*f.owner.spec, row[0].Shape), f.rows, row[0].Data)
	} else if err == nil {
		_, err = f.Write(row[0].Data)
	}
	for i := 0; i < len(f.spools) && err == nil; i++ {
		_, err = f.spools[i].Write(row[i+1].Data)
	}
	f.rows++
	for i := 0; i < len(f.spools) && err == nil && f.origin != fromFiles; i++ {
		err = f.spools[i].Flush() // or a full disk would strand many small rows in memory
	}
	if err == nil && settle {
		err = f.settle(false)
	}
	return err
}

// header counts the spools' rows only if they are in the file.
func (f *rowFile) header(whole bool) []byte {
	switch f.owner.format {
	case NPY:
		return npyHeader(npyTypes[f.like[0].DType], append([]int{f.rows}, f.like[0].Shape...))
	case Safetensors:
		return safetensorsHeader(f.like, func(tensor int) int {
			if tensor == 0 || whole {
				return f.rows
			}
			return 0
		})
	}
	return nil
}

func (f *rowFile) settle(whole bool) error {
	err := f.Flush()
	if header := f.header(whole); err == nil && header != nil {
		_, err = f.handle.WriteAt(header, 0)
	}
	return err
}

func (f *rowFile) seal() (valid bool, err error) {
	if f.owner.format == PNG {
		err = cmp.Or(f.sheet.encode(f), f.Flush())
		return err == nil, err
	}
	if err = f.Flush(); f.stream {
		return true, err
	}
	for _, s := range f.spools {
		err = cmp.Or(err, s.Flush())
	}
	f.keep(f.rows)
	tight := false
	if len(f.spools) > 0 {
		var full error
		_, tight, full = makeRoom(f.handle, f.rows, f.keep)
		err = cmp.Or(err, full)
	}
	if f.rows == 0 {
		return false, err
	}
	_, writeErr := f.handle.Seek(0, io.SeekEnd)
	f.Reset(f.handle)
	for _, s := range f.spools {
		if writeErr == nil {
			_, writeErr = io.Copy(f.handle, &drain{file: s.file, frees: tight})
		}
	}
	writeErr = cmp.Or(writeErr, f.settle(true))
	return writeErr == nil, cmp.Or(err, writeErr)
}

// keep cuts the arrays to so many rows, or to as many as all of them hold whole. It returns their size in all.
func (f *rowFile) keep(rows int) (total int64) {
	handles, starts := []*os.File{f.handle}, make([]int64, len(f.like))
	starts[0] = int64(len(f.header(false)))
	for _, s := range f.spools {
		handles = append(handles, s.file)
	}
	for i, handle := range handles {
		if rowBytes := int64(len(f.like[i].Data)); rowBytes > 0 {
			rows = min(rows, int(max(sizeOf(handle)-starts[i], 0)/rowBytes))
		}
	}
	f.rows = rows
	for i, handle := range handles {
		size := starts[i] + int64(rows)*int64(len(f.like[i].Data))
		if size < sizeOf(handle) {
			_ = handle.Truncate(size) // making a file shorter needs no room
		}
		total += size
	}
	return total
}

func (f *rowFile) close(ending Ending) error {
	defer closeSpools(f.spools)
	if f.rows == 0 {
		ending = Discard
	}
	ending, err := f.end(ending, f.seal)
	if !f.stream {
		err = cmp.Or(err, f.owner.index.fileEnded(f.key, endedFile{ending, f.rows}))
	}
	return err
}
