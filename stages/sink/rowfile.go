package sink

import (
	"cmp"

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
	}
	if f.owner.format == PNG {
		f.sheet.add(sizedBy(*f.owner.spec, row[0].Shape), f.rows, row[0].Data)
	} else if err == nil {
		_, err = f.Write(row[0].Data)
	}
	for i := 0; i < len(f.spools) && err == nil; i++ {
		_, err = f.spools[i].Write(row[i+1].Data)
	}
	if f.rows++; err == nil && settle {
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

func (f *rowFile) close(ending Ending) error {
	defer closeSpools(f.spools)
	if f.rows == 0 {
		ending = Discard
	}
	err := f.end(ending, func() (err error) {
		if f.owner.format == PNG {
			return f.sheet.encode(f)
		}
		for _, s := range f.spools {
			err = cmp.Or(err, s.moveTo(f))
		}
		return cmp.Or(err, f.settle(true))
	})
	if err != nil {
		ending = Discard
	}
	if !f.stream {
		err = cmp.Or(err, f.owner.index.fileEnded(f.key, ending))
	}
	return err
}
