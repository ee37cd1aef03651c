package extra

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/vidinfer/vidinfer/interop"
)

// encode returns a number as one element of a type. A number that the type cannot hold is rounded or cut.
func encode(dtype interop.DType, number int) []byte {
	bits := uint64(number)
	switch dtype {
	case interop.F16:
		bits = uint64(float16.Fromfloat32(float32(number)))
	case interop.BF16:
		bits = uint64(math.Float32bits(float32(number)) >> 16)
	case interop.F32:
		bits = uint64(math.Float32bits(float32(number)))
	case interop.F64:
		bits = math.Float64bits(float64(number))
	case interop.Bool:
		bits = min(bits, 1)
	default: // an integer is its low bytes
	}
	return binary.LittleEndian.AppendUint64(nil, bits)[:dtype.ByteSize()]
}
