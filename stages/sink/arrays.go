package sink

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// A header is written again once the number of rows is known, so it has room for the longest numbers. It also keeps
// the data aligned for memory mapping.
const headerUnit, mostDigits = 64, 19

var npyTypes = map[interop.DType]string{
	interop.Bool: "|b1", interop.U8: "|u1", interop.I8: "|i1", interop.I16: "<i2", interop.U16: "<u2", interop.I32: "<i4", interop.I64: "<i8",
	interop.U32: "<u4", interop.U64: "<u8", interop.F16: "<f2", interop.F32: "<f4", interop.F64: "<f8",
}

// spare is the room that numbers could still grow by.
func spare(numbers ...int) (bytes int) {
	for _, n := range numbers {
		bytes += mostDigits - len(fmt.Sprint(n))
	}
	return bytes
}

// npyHeader is version 1.0 of NumPy's format.
func npyHeader(descr string, shape []int) []byte {
	const prefix = "\x93NUMPY\x01\x00"
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s,), }", descr, strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", "))
	length := compute.RoundUp(len(prefix)+2+len(text)+spare(shape[0])+1, headerUnit) - len(prefix) - 2
	return fmt.Appendf(binary.LittleEndian.AppendUint16([]byte(prefix), uint16(length)), "%-*s\n", length-1, text)
}

// safetensorsHeader describes tensors that each have some rows like one of those given.
func safetensorsHeader(row []infer.Array, rows func(tensor int) int) []byte {
	type entry struct {
		DType   string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	entries, offset, room := map[string]entry{}, 0, 0
	for i, array := range row {
		end := offset + rows(i)*len(array.Data)
		entries[array.Name] = entry{strings.ToUpper(string(array.DType)), slices.Concat([]int{rows(i)}, array.Shape), [2]int{offset, end}}
		offset, room = end, room+spare(rows(i), offset, end)
	}
	text, _ := json.Marshal(entries) // it has only strings and integers
	length := compute.RoundUp(8+len(text)+room, headerUnit) - 8
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(length)), text, bytes.Repeat([]byte(" "), length-len(text)))
}
