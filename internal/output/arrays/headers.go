// Package arrays writes the file formats that hold arrays: .npy, .npz, .safetensors, raw elements and PNG contact
// sheets. Each file grows by one row at a time. When the disk fills, a file keeps the rows that fitted and stays valid.
package arrays

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// A header is rewritten in place as the number of rows grows, so its length must not depend on that number.
const (
	// maxDigits is the length of the largest int64. A header has room for each growing number to reach that length.
	maxDigits = 19
	// dataAlignment suits memory mapping. A header is padded to a multiple of it.
	dataAlignment = 64
)

// npyTypes has NumPy's "descr" of each element type. NumPy has no bf16.
var npyTypes = map[interop.DType]string{
	interop.Bool: "|b1",
	interop.U8:   "|u1", interop.U16: "<u2", interop.U32: "<u4", interop.U64: "<u8",
	interop.I8: "|i1", interop.I16: "<i2", interop.I32: "<i4", interop.I64: "<i8",
	interop.F16: "<f2", interop.F32: "<f4", interop.F64: "<f8",
}

// spareDigits returns how many characters the numbers could still grow by, in all.
func spareDigits(numbers ...int) (spare int) {
	for _, n := range numbers {
		spare += maxDigits - len(strconv.Itoa(n))
	}
	return spare
}

// npyHeader returns a header in version 1.0 of NumPy's format.
func npyHeader(dtype interop.DType, shape []int) []byte {
	const (
		magic      = "\x93NUMPY\x01\x00"
		prefixSize = len(magic) + 2 // the magic, and the length of the rest
	)
	dimensions := make([]string, len(shape))
	for i, n := range shape {
		dimensions[i] = strconv.Itoa(n)
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s,), }",
		npyTypes[dtype], strings.Join(dimensions, ", "))
	length := compute.RoundUp(prefixSize+len(text)+spareDigits(shape[0])+len("\n"), dataAlignment) - prefixSize
	prefix := binary.LittleEndian.AppendUint16([]byte(magic), uint16(length))
	return fmt.Appendf(prefix, "%-*s\n", length-1, text)
}

// safetensorsHeader describes tensors that lie one after another. Tensor i has rows[i] rows of layouts[i].
func safetensorsHeader(layouts []RowLayout, rows []int) []byte {
	const prefixSize = 8 // the length of the rest
	type entry struct {
		DType   string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	entries := map[string]entry{}
	start, spare := 0, 0
	for i, layout := range layouts {
		end := start + rows[i]*layout.Bytes
		entries[layout.Name] = entry{
			DType:   strings.ToUpper(string(layout.DType)),
			Shape:   layout.shapeOf(rows[i]),
			Offsets: [2]int{start, end},
		}
		spare += spareDigits(rows[i], start, end)
		start = end
	}
	text, _ := json.Marshal(entries) // the entries hold only strings and integers
	length := compute.RoundUp(prefixSize+len(text)+spare, dataAlignment) - prefixSize
	prefix := binary.LittleEndian.AppendUint64(nil, uint64(length))
	return slices.Concat(prefix, text, bytes.Repeat([]byte(" "), length-len(text)))
}
