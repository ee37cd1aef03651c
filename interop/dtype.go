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
)

// Size is an element's bytes, or 0 for an unknown type.
func (t DType) Size() int {
	switch t {
	case U8:
		return 1
	case I16, U16, F16, BF16:
		return 2
	case F32:
		return 4
	}
	return 0
}

// Float32s returns a copy of the elements in data, each converted to float32.
func (t DType) Float32s(data []byte) []float32 {
	switch t {
	case U8:
		return widen(data, func(v uint8) float32 { return float32(v) })
	case I16:
		return widen(data, func(v int16) float32 { return float32(v) })
	case U16:
		return widen(data, func(v uint16) float32 { return float32(v) })
	case F16:
		return widen(data, func(v uint16) float32 { return float16.Frombits(v).Float32() })
	case BF16:
		return widen(data, func(v uint16) float32 { return math.Float32frombits(uint32(v) << 16) })
	case F32:
		return widen(data, func(v float32) float32 { return v })
	}
	return nil
}

func widen[T any](data []byte, convert func(T) float32) []float32 {
	elements := compute.Cast[T](data)
	values := make([]float32, len(elements))
	for i, element := range elements {
		values[i] = convert(element)
	}
	return values
}
