package sink

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// vectorFile is one input's fields in an .npz: mv, cost and frame, then mv_1 and so on after each change of size.
//
// A zip's members lie one after another and start with their length, so the arrays wait in temporary files.
type vectorFile struct {
	*file
	zip    *zip.Writer
	spools [3]*spool
	// The current arrays hold so many pairs of pictures of that size, in fields of that shape.
	segment, pairs int
	size           [2]int
	shape          []int
}

func createVectorFile(ctx context.Context, path string) (*vectorFile, error) {
	f, err := createFile(ctx, path)
	if err != nil {
		return nil, err
	}
	v := &vectorFile{file: f, zip: zip.NewWriter(f), shape: []int{0, 0}}
	for i := range v.spools {
		if v.spools[i], err = createSpool(path); err != nil {
			return nil, errors.Join(f.failure(err), v.close(Discard))
		}
	}
	return v, nil
}

func (v *vectorFile) add(frame *interop.Frame, shape []int, vectors, costs []byte) error {
	size := [2]int{frame.Size().X, frame.Size().Y}
	if v.pairs > 0 && size != v.size {
		if err := v.endSegment(); err != nil {
			return v.failure(err)
		}
	}
	v.size, v.shape, v.pairs = size, shape, v.pairs+1
	for i, data := range [][]byte{vectors, costs, binary.LittleEndian.AppendUint64(nil, uint64(frame.Number))} {
		if _, err := v.spools[i].Write(data); err != nil {
			return v.failure(err)
		}
	}
	return nil
}

func (v *vectorFile) endSegment() error {
	cells := append([]int{v.pairs}, v.shape...)
	for i, array := range []struct {
		name, descr string
		shape       []int
	}{{"mv", "<i2", slices.Concat(cells, []int{2})}, {"cost", "<u2", cells}, {"frame", "<i8", cells[:1]}} {
		if v.segment > 0 {
			array.name += fmt.Sprint("_", v.segment)
		}
		member, err := v.zip.CreateHeader(&zip.FileHeader{Name: array.name + ".npy", Method: zip.Store})
		if err == nil {
			_, err = member.Write(npyHeader(array.descr, array.shape))
		}
		if err != nil {
			return err
		}
		if err := v.spools[i].moveTo(member); err != nil {
			return err
		}
	}
	v.segment, v.pairs = v.segment+1, 0
	return nil
}

func (v *vectorFile) close(ending Ending) error {
	defer closeSpools(v.spools[:])
	return v.end(ending, func() error { return cmp.Or(v.endSegment(), v.zip.Close()) })
}
