package kernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// scalarBytes converts a Go number or bool to the type of the kernel's argument. A float argument takes the nearest
// value. An integer argument must hold the number exactly.
func (p Param) scalarBytes(arg any) ([]byte, error) {
	v := reflect.ValueOf(arg)
	wantsFloat := p.DType == interop.F32 || p.DType == interop.F64
	if wantsFloat && v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return p.floatBytes(v.Float()), nil
	}
	number := exactNumber(v)
	if number == nil {
		return nil, fmt.Errorf("the %T %v is not a number", arg, arg)
	}

	cType := cTypes[p.DType]
	if p.unsigned {
		cType = "u" + cType
	}
	if wantsFloat {
		x, _ := number.Float64()
		if p.DType == interop.F64 || math.Abs(x) <= math.MaxFloat32 {
			return p.floatBytes(x), nil
		}
	} else if bytes, fits := integerBytes(number, p.DType.ByteSize(), cType[0] == 'u'); fits {
		return bytes, nil
	}
	return nil, fmt.Errorf("%v does not fit in the kernel's %s", arg, cType)
}

// exactNumber converts any Go number or bool without loss. It returns nil for NaN, and for other types.
func exactNumber(v reflect.Value) *big.Float {
	switch {
	case v.CanFloat() && !math.IsNaN(v.Float()):
		return big.NewFloat(v.Float())
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case v.Kind() == reflect.Bool:
		return big.NewFloat(float64(flag(v.Bool())))
	}
	return nil
}

// integerBytes encodes a number as an integer of size bytes, and reports whether the integer holds it exactly.
func integerBytes(number *big.Float, size int, unsigned bool) (bytes []byte, fits bool) {
	if !number.IsInt() {
		return nil, false
	}
	// A number fits if it survives a shift that drops the bits that the integer lacks.
	spareBits := 64 - 8*size
	var bits uint64
	if unsigned {
		n, accuracy := number.Uint64()
		bits = n
		fits = accuracy == big.Exact && n<<spareBits>>spareBits == n
	} else {
		n, accuracy := number.Int64()
		bits = uint64(n)
		fits = accuracy == big.Exact && n<<spareBits>>spareBits == n
	}
	return binary.LittleEndian.AppendUint64(nil, bits)[:size], fits
}

func (p Param) floatBytes(x float64) []byte {
	if p.DType == interop.F32 {
		return compute.Cast[byte]([]float32{float32(x)})
	}
	return compute.Cast[byte]([]float64{x})
}
