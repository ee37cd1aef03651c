package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// value is what a parameter is given. One of frame, tensor and bytes is set, or none if it is left out.
type value struct {
	format Format
	frame  *interop.Frame
	tensor *interop.Tensor
	bytes  []byte
}

// sliceTypes are the Go numbers that an array or a matrix can be made of.
var sliceTypes = map[reflect.Kind]interop.DType{
	reflect.Bool: interop.Bool, reflect.Uint8: interop.U8, reflect.Int8: interop.I8, reflect.Uint16: interop.U16, reflect.Int16: interop.I16,
	reflect.Int32: interop.I32, reflect.Uint32: interop.I32, reflect.Int64: interop.I64, reflect.Uint64: interop.I64,
	reflect.Float32: interop.F32, reflect.Float64: interop.F64,
}

func (k *Kernel) valueOf(p Param, arg any) (value, error) {
	if p.byValue() {
		bytes, err := p.scalarBytes(arg)
		return value{bytes: bytes}, err
	}
	switch arg := arg.(type) {
	case *interop.Frame:
		if p.Kind == Image {
			return frameValue(arg, p.Direction)
		}
	case *interop.Tensor:
		if p.Kind != Image && p.Kind != Convolution {
			return k.tensorValue(arg)
		}
	case Bins:
		if p.Kind == Histogram {
			v, err := k.tensorValue(arg.Counts)
			v.format.Offset, v.format.Range = arg.Offset, arg.Range
			return v, err
		}
	case Weights:
		if p.Kind == Convolution {
			v, err := rowsValue(reflect.ValueOf(arg.Rows))
			v.format.Scale = arg.Scale
			return v, err
		}
	default:
		switch slice := reflect.ValueOf(arg); {
		case p.Direction != In || slice.Kind() != reflect.Slice:
		case p.Kind == Array:
			return sliceValue(slice)
		case p.Kind == Matrix && slice.Type().Elem().Kind() == reflect.Slice:
			return rowsValue(slice)
		}
	}
	return value{}, fmt.Errorf("a %T cannot be an %s %s", arg, p.Direction, p.Kind)
}

func (k *Kernel) tensorValue(tensor *interop.Tensor) (value, error) {
	if err := k.entry.checkTensor(tensor); err != nil {
		return value{}, err
	}
	return value{format: Format{DType: tensor.DType(), Shape: tensor.Shape()}, tensor: tensor}, nil
}

func sliceValue(slice reflect.Value) (v value, err error) {
	v.format = Format{DType: sliceTypes[slice.Type().Elem().Kind()], Shape: []int{slice.Len()}}
	if v.format.DType == "" {
		return v, fmt.Errorf("a %s does not hold numbers of a fixed size, as []int32 or []float32 do", slice.Type())
	}
	v.bytes, err = binary.Append(nil, binary.LittleEndian, slice.Interface())
	return v, err
}

func rowsValue(rows reflect.Value) (v value, err error) {
	if rows.Len() == 0 {
		return v, errors.New("it has no rows")
	}
	for i := range rows.Len() {
		row, err := sliceValue(rows.Index(i))
		if err != nil {
			return v, err
		}
		if length, first := rows.Index(i).Len(), rows.Index(0).Len(); length != first {
			return v, fmt.Errorf("row %d has %d numbers, and row 0 has %d", i, length, first)
		}
		v.format, v.bytes = row.format, append(v.bytes, row.bytes...)
	}
	v.format.Shape = slices.Insert(v.format.Shape, 0, rows.Len())
	return v, nil
}

// scalarBytes converts a Go number to the argument's type. Only floats may be rounded.
func (p Param) scalarBytes(arg any) ([]byte, error) {
	number, v := new(big.Float), reflect.ValueOf(arg)
	isFloat := p.DType == interop.F32 || p.DType == interop.F64
	switch {
	case v.CanFloat() && isFloat && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return p.floatBytes(v.Float()), nil
	case v.CanFloat() && !math.IsNaN(v.Float()):
		number.SetFloat64(v.Float())
	case v.CanInt():
		number.SetInt64(v.Int())
	case v.CanUint():
		number.SetUint64(v.Uint())
	case v.Kind() == reflect.Bool && v.Bool():
		number.SetInt64(1)
	case v.Kind() != reflect.Bool:
		return nil, fmt.Errorf("the %T %v is not a number", arg, arg)
	}

	size, cType := p.DType.ByteSize(), cTypes[p.DType]
	if p.unsigned {
		cType = "u" + cType
	}
	float, _ := number.Float64()
	signed, signedAccuracy := number.Int64()
	unsigned, unsignedAccuracy := number.Uint64()
	switch spare := 64 - 8*size; {
	case isFloat && (p.DType == interop.F64 || math.Abs(float) <= math.MaxFloat32):
		return p.floatBytes(float), nil
	case isFloat || !number.IsInt():
	case cType[0] == 'u' && unsignedAccuracy == big.Exact && unsigned<<spare>>spare == unsigned:
		return binary.LittleEndian.AppendUint64(nil, unsigned)[:size], nil
	case cType[0] != 'u' && signedAccuracy == big.Exact && signed<<spare>>spare == signed:
		return binary.LittleEndian.AppendUint64(nil, uint64(signed))[:size], nil
	}
	return nil, fmt.Errorf("%v does not fit in the kernel's %s", arg, cType)
}

func (p Param) floatBytes(x float64) []byte {
	if p.DType == interop.F32 {
		return compute.Cast[byte]([]float32{float32(x)})
	}
	return compute.Cast[byte]([]float64{x})
}
