package sink

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// vectorFile is one input's fields in an .npz: mv, cost and frame, then mv_1 and so on after each change of size.
//
// A zip's members lie one after another and start with their length, so the arrays wait in temporary files.
type vectorFile struct {
	*file
	spools   [len(vectorArrays)]*spool
	segments []vectorSegment
}

var vectorArrays = [...]struct{ name, descr string }{{"mv", "<i2"}, {"cost", "<u2"}, {"frame", "<i8"}}

// vectorSegment is a run of pairs whose pictures have one size.
type vectorSegment struct {
	pairs int
	size  image.Point
	// shape is a field's, and bytes is what one pair takes of each array.
	shape []int
	bytes [len(vectorArrays)]int64
}

func createVectorFile(f *file) (v *vectorFile, err error) {
	v = &vectorFile{file: f}
	for i := range v.spools {
		if v.spools[i], err = createSpool(f.path); err != nil {
			return nil, errors.Join(f.failure(err), v.close(Discard))
		}
	}
	return v, nil
}

func (v *vectorFile) add(frame *interop.Frame, shape []int, vectors, costs []byte) error {
	if len(v.segments) == 0 || v.segments[len(v.segments)-1].size != frame.Size() {
		v.segments = append(v.segments, vectorSegment{size: frame.Size(), shape: shape})
	}
	segment := &v.segments[len(v.segments)-1]
	segment.pairs++
	var err error
	for i, data := range [][]byte{vectors, costs, binary.LittleEndian.AppendUint64(nil, uint64(frame.Number))} {
		segment.bytes[i] = int64(len(data))
		_, writeErr := v.spools[i].Write(data)
		// Small arrays must not wait in memory, where a full disk would strand them.
		err = cmp.Or(err, writeErr, v.spools[i].Flush())
	}
	return v.failure(err)
}

// keep cuts the arrays to their first pairs, and returns how many of those the spools hold whole.
func (v *vectorFile) keep(pairs int) (kept int) {
	var used [len(vectorArrays)]int64
	for at := range v.segments {
		segment := &v.segments[at]
		whole := min(segment.pairs, pairs-kept)
		for i, s := range v.spools {
			whole = min(whole, int((sizeOf(s.file)-used[i])/segment.bytes[i]))
		}
		for i := range used {
			used[i] += int64(whole) * segment.bytes[i]
		}
		kept += whole
		if whole < segment.pairs {
			segment.pairs = whole
			v.segments = v.segments[:at+min(whole, 1)]
			break
		}
	}
	for i, s := range v.spools {
		_ = s.file.Truncate(used[i]) // only what is counted is copied
	}
	return kept
}

func (v *vectorFile) seal() (valid bool, err error) {
	// memberOverhead is more than the zip's and NumPy's headers for one array.
	const memberOverhead = 512
	for _, s := range v.spools {
		err = cmp.Or(err, s.Flush())
	}
	pairs, tight := v.keep(math.MaxInt), false
	if !v.stream {
		var full error
		pairs, tight, full = makeRoom(v.handle, pairs, func(pairs int) (total int64) {
			v.keep(pairs)
			for _, s := range v.spools {
				total += sizeOf(s.file) + int64(len(v.segments))*memberOverhead
			}
			return total
		})
		err = cmp.Or(err, full)
	}
	if err != nil && pairs == 0 {
		return false, err
	}
	writeErr := cmp.Or(v.writeArrays(tight), v.Flush())
	return writeErr == nil, cmp.Or(err, writeErr)
}

func (v *vectorFile) writeArrays(tight bool) error {
	if len(v.segments) == 0 {
		v.segments = []vectorSegment{{shape: []int{0, 0}}}
	}
	var drains [len(vectorArrays)]drain
	for i, s := range v.spools {
		drains[i] = drain{file: s.file, frees: tight}
	}
	archive := zip.NewWriter(v.file)
	for at, segment := range v.segments {
		cells := append([]int{segment.pairs}, segment.shape...)
		for i, shape := range [][]int{slices.Concat(cells, []int{2}), cells, cells[:1]} {
			name := vectorArrays[i].name
			if at > 0 {
				name += fmt.Sprint("_", at)
			}
			member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
			if err != nil {
				return err
			}
			data := io.LimitReader(&drains[i], int64(segment.pairs)*segment.bytes[i])
			if _, err := io.Copy(member, io.MultiReader(bytes.NewReader(npyHeader(vectorArrays[i].descr, shape)), data)); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func (v *vectorFile) close(ending Ending) error {
	defer closeSpools(v.spools[:])
	_, err := v.end(ending, v.seal)
	return err
}
