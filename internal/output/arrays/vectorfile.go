package arrays

import (
	"archive/zip"
	"cmp"
	"encoding/binary"
	"fmt"
	"image"
	"io"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/spool"
	"github.com/vidinfer/vidinfer/interop"
)

// vectorArrays are the arrays of a [VectorFile], in order.
var vectorArrays = [...]struct {
	name  string
	dtype interop.DType
}{{"mv", interop.I16}, {"cost", interop.U16}, {"frame", interop.I64}}

// VectorFile is an .npz of one input's motion fields. It has the arrays mv, cost and frame, and after each change of
// picture size another three: mv_1, cost_1 and frame_1, and so on.
//
// The members of a zip archive lie one after another, and each starts with its shape. The arrays therefore wait in
// spools until the file ends.
type VectorFile struct {
	*atomicfile.File
	// spools has a spool for each of vectorArrays, which holds that array's data of all segments.
	spools   spool.Set
	segments []segment
}

// segment is a run of pairs whose pictures have the same size.
type segment struct {
	pairs       int
	pictureSize image.Point
	// fieldShape is the rows and columns of blocks.
	fieldShape []int
	// pairBytes is the size of one pair's data in each of vectorArrays.
	pairBytes [len(vectorArrays)]int64
}

// BeginVectorFile owns the file, even if it fails. [VectorFile.Close] must follow.
func BeginVectorFile(file *atomicfile.File) (*VectorFile, error) {
	spools, err := spool.Create(file.Path, len(vectorArrays))
	if err != nil {
		_, _ = file.End(atomicfile.Discard, nil) // discarding never fails
		return nil, file.WrapError(err)
	}
	return &VectorFile{File: file, spools: spools}, nil
}

// Add writes the field of one pair, whose current frame is given.
func (v *VectorFile) Add(frame *interop.Frame, fieldShape []int, vectors, costs []byte) error {
	if len(v.segments) == 0 || v.segments[len(v.segments)-1].pictureSize != frame.Size() {
		v.segments = append(v.segments, segment{pictureSize: frame.Size(), fieldShape: fieldShape})
	}
	last := &v.segments[len(v.segments)-1]
	last.pairs++

	number := binary.LittleEndian.AppendUint64(nil, uint64(frame.Number))
	for i, data := range [][]byte{vectors, costs, number} {
		last.pairBytes[i] = int64(len(data))
		_, _ = v.spools[i].Write(data) // Flush repeats the error
	}
	// Small arrays must not wait in memory, where a full disk would strand them.
	return v.WrapError(v.spools.Flush())
}

// Close ends the file. A file with no pairs has three empty arrays.
func (v *VectorFile) Close(ending atomicfile.Ending) error {
	defer v.spools.Close()
	_, err := v.End(ending, v.seal)
	return err
}

func (v *VectorFile) seal() (valid bool, err error) {
	err = v.spools.Flush()
	pairs := v.truncate(math.MaxInt)
	punchHoles := false
	if !v.IsStream {
		var full error
		pairs, punchHoles, full = spool.MakeRoom(v.Handle, pairs, func(pairs int) int64 {
			v.truncate(pairs)
			return v.maxArchiveSize()
		})
		err = cmp.Or(err, full)
	}
	if err != nil && pairs == 0 {
		return false, err
	}
	writeErr := cmp.Or(v.writeArchive(punchHoles), v.Flush())
	return writeErr == nil, cmp.Or(err, writeErr)
}

// truncate cuts the arrays to the given number of pairs, or to fewer if a spool lacks some of those pairs. It returns
// the number of pairs kept.
func (v *VectorFile) truncate(pairs int) (kept int) {
	var keptBytes [len(vectorArrays)]int64
	for at := range v.segments {
		seg := &v.segments[at]
		whole := min(seg.pairs, pairs-kept)
		for i, s := range v.spools {
			remaining := atomicfile.SizeOf(s.Handle) - keptBytes[i]
			whole = min(whole, int(remaining/seg.pairBytes[i]))
		}
		for i := range keptBytes {
			keptBytes[i] += int64(whole) * seg.pairBytes[i]
		}
		kept += whole
		if whole == 0 {
			v.segments = v.segments[:at]
			break
		}
		if whole < seg.pairs {
			seg.pairs = whole
			v.segments = v.segments[:at+1]
			break
		}
	}
	for i, s := range v.spools {
		_ = s.Handle.Truncate(keptBytes[i]) // a failure is harmless, since only the counted bytes are copied
	}
	return kept
}

func (v *VectorFile) maxArchiveSize() (size int64) {
	// maxMemberOverhead exceeds the zip and NumPy headers of one array.
	const maxMemberOverhead = 512
	for _, s := range v.spools {
		size += atomicfile.SizeOf(s.Handle) + int64(len(v.segments))*maxMemberOverhead
	}
	return size
}

func (v *VectorFile) writeArchive(punchHoles bool) error {
	if len(v.segments) == 0 {
		v.segments = []segment{{fieldShape: []int{0, 0}}}
	}
	var readers [len(vectorArrays)]io.Reader
	for i, s := range v.spools {
		readers[i] = spool.NewReader(s.Handle, punchHoles)
	}
	archive := zip.NewWriter(v.File)
	for at, seg := range v.segments {
		blocks := append([]int{seg.pairs}, seg.fieldShape...)
		shapes := [len(vectorArrays)][]int{slices.Concat(blocks, []int{2}), blocks, {seg.pairs}}
		for i, array := range vectorArrays {
			name := array.name
			if at > 0 {
				name += fmt.Sprint("_", at)
			}
			data := io.LimitReader(readers[i], int64(seg.pairs)*seg.pairBytes[i])
			if err := writeMember(archive, name, npyHeader(array.dtype, shapes[i]), data); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func writeMember(archive *zip.Writer, name string, header []byte, data io.Reader) error {
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
	if err != nil {
		return err
	}
	if _, err := member.Write(header); err != nil {
		return err
	}
	_, err = io.Copy(member, data)
	return err
}
