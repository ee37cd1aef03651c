package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// value is a parameter's argument in one run. Exactly one of frame, tensor and bytes is set, unless the parameter is
// left out.
type value struct {
	format Format
	frame  *interop.Frame
	tensor *interop.Tensor
	bytes  []byte
}

// sliceTypes holds the Go types that an array or a matrix can be made of. The signed dtypes stand in for uint32 and
// uint64.
var sliceTypes = map[reflect.Kind]interop.DType{
	reflect.Bool:    interop.Bool,
	reflect.Uint8:   interop.U8,
	reflect.Int8:    interop.I8,
	reflect.Uint16:  interop.U16,
	reflect.Int16:   interop.I16,
	reflect.Uint32:  interop.I32,
	reflect.Int32:   interop.I32,
	reflect.Uint64:  interop.I64,
	reflect.Int64:   interop.I64,
	reflect.Float32: interop.F32,
	reflect.Float64: interop.F64,
}

// valueOf converts a caller's argument, if the parameter's kind takes its Go type.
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
		slice := reflect.ValueOf(arg)
		isInputSlice := p.Direction == In && slice.Kind() == reflect.Slice
		if isInputSlice && p.Kind == Array {
			return sliceValue(slice)
		}
		if isInputSlice && p.Kind == Matrix && slice.Type().Elem().Kind() == reflect.Slice {
			return rowsValue(slice)
		}
	}
	return value{}, fmt.Errorf("a %T cannot be an %s %s", arg, p.Direction, p.Kind)
}

func frameValue(frame *interop.Frame, direction Direction) (value, error) {
	if frame == nil {
		return value{}, errors.New("the frame is nil")
	}
	if err := frame.Validate(); err != nil {
		return value{}, err
	}
	if direction != In {
		memory := frame.Planes[0].Memory
		if memory.Device() != nil || memory.Bytes() == nil {
			return value{}, errors.New("only a frame in host memory can be written: let the run make the output")
		}
	}
	size := frame.Region().Size()
	return value{format: Format{Pixels: frame.Format, Width: size.X, Height: size.Y}, frame: frame}, nil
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

// rowsValue joins a slice of equally long slices into a value of two axes.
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
		v.format = row.format
		v.bytes = append(v.bytes, row.bytes...)
	}
	v.format.Shape = slices.Insert(v.format.Shape, 0, rows.Len())
	return v, nil
}
