package sink

import "github.com/vidinfer/vidinfer/convert"

type tensorFile struct {
	*file
	name  string
	owner *Tensors
	spec  convert.Spec
	rows  int
	sheet sheet
}

// add writes a row. With settle it also makes the file valid as it stands, in case the process is killed.
func (f *tensorFile) add(spec convert.Spec, row []byte, settle bool) (err error) {
	if f.rows == 0 {
		f.spec = spec
		_, err = f.Write(f.header())
	}
	if f.owner.format == PNG {
		f.sheet.add(spec, f.rows, row)
	} else if err == nil {
		_, err = f.Write(row)
	}
	if f.rows++; err == nil && settle {
		err = f.settle()
	}
	return err
}

func (f *tensorFile) header() []byte {
	switch f.owner.format {
	case NPY:
		return npyHeader(npyTypes[f.spec.DType], f.spec.Shape(f.rows))
	case Safetensors:
		return safetensorsHeader(f.spec.DType, f.spec.Shape(f.rows))
	case PNG, Raw:
	}
	return nil
}

func (f *tensorFile) settle() error {
	err := f.Flush()
	if header := f.header(); err == nil && header != nil {
		_, err = f.handle.WriteAt(header, 0)
	}
	return err
}

func (f *tensorFile) close(ending Ending) error {
	if f.rows == 0 {
		ending = Discard
	}
	err := f.end(ending, func() error {
		if f.owner.format == PNG {
			return f.sheet.encode(f)
		}
		return f.settle()
	})
	if err != nil {
		ending = Discard
	}
	if !f.stream {
		f.owner.index.fileEnded(f.name, ending)
	}
	return err
}
