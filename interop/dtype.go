package interop

import (
	"math"

	"github.com/x448/float16"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// DType is the type of a tensor's elements, which are little-endian.
type DType string

// The element types.
const (
	U8   DType = "u8"
	I16  DType = "i16"
	U16  DType = "u16"
	F16  DType = "f16"
	BF16 DType = "bf16"
	F32  DType = "f32"

	// Models' outputs may also have the following types. A Bool is a byte, 0 or 1.
	Bool DType = "bool"
	I8   DType = "i8"
	I32  DType = "i32"
	I64  DType = "i64"
	U32  DType = "u32"
	U64  DType = "u64"
	F64  DType = "f64"
)

// ByteSize returns the size of an element in bytes, or 0 for an unknown type.
func (t DType) ByteSize() int {
	switch t {
	case U8, I8, Bool:
		return 1
	case I16, U16, F16, BF16:
		return 2
	case F32, I32, U32:
		return 4
	case I64, U64, F64:
		return 8
	}
	return 0
}

// Float32s returns a copy of the elements in data, each converted to float32.
func (t DType) Float32s(data []byte) []float32 {
	switch t {
	case U8, Bool:
		return widen(data, toFloat[uint8])
	case I8:
		return widen(data, toFloat[int8])
	case I16:
		return widen(data, toFloat[int16])
	case U16:
		return widen(data, toFloat[uint16])
	case I32:
		return widen(data, toFloat[int32])
	case I64:
		return widen(data, toFloat[int64])
	case U32:
		return widen(data, toFloat[uint32])
	case U64:
		return widen(data, toFloat[uint64])
	case F16:
		return widen(data, float16.Float16.Float32)
	case BF16:
		return widen(data, func(v uint16) float32 { return math.Float32frombits(uint32(v) << 16) })
	case F32:
		return widen(data, toFloat[float32])
	case F64:
		return widen(data, toFloat[float64])
	}
	return nil
}

func toFloat[T uint8 | int8 | int16 | uint16 | int32 | int64 | uint32 | uint64 | float32 | float64](v T) float32 {
	return float32(v)
}

func widen[T any](data []byte, convert func(T) float32) []float32 {
	elements := compute.Cast[T](data)
	values := make([]float32, len(elements))
	for i, element := range elements {
		values[i] = convert(element)
	}
	return values
}
