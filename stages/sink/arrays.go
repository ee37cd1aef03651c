package sink

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

// headerBytes is the room for an array's header, which is written again once the number of rows is known.
// It keeps the data aligned for memory mapping.
const headerBytes = 128

var npyTypes = map[interop.DType]string{interop.U8: "|u1", interop.F16: "<f2", interop.F32: "<f4"}

// npyHeader is version 1.0 of NumPy's format.
func npyHeader(descr string, shape []int) []byte {
	const prefix = "\x93NUMPY\x01\x00"
	header := binary.LittleEndian.AppendUint16([]byte(prefix), uint16(headerBytes-len(prefix)-2))
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s,), }", descr, joinInts(shape))
	return fmt.Appendf(header, "%-*s\n", headerBytes-len(header)-1, text)
}

// safetensorsHeader describes one tensor, named "frames".
func safetensorsHeader(dtype interop.DType, shape []int) []byte {
	size := dtype.Size()
	for _, n := range shape {
		size *= n
	}
	text := fmt.Sprintf(`{"frames":{"dtype":"%s","shape":[%s],"data_offsets":[0,%d]}}`, strings.ToUpper(string(dtype)), joinInts(shape), size)
	return fmt.Appendf(binary.LittleEndian.AppendUint64(nil, headerBytes-8), "%-*s", headerBytes-8, text)
}

func joinInts(numbers []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")
}
