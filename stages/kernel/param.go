package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// Kind is what a parameter holds.
type Kind string

// The kinds. Each comment shows how a kernel declares the kind, and then what value [Args] takes for it.
const (
	// Image is VI_IMAGE(name): an *interop.Frame, which the kernel sees upright and cropped to its region of interest.
	Image Kind = "image"
	// Tensor is VI_TENSOR(type, name): an *interop.Tensor of up to eight axes.
	Tensor Kind = "tensor"
	// Array is VI_ARRAY(type, name): a tensor of one axis. An input may also be a slice, such as []float32.
	Array Kind = "array"
	// Matrix is VI_MATRIX(type, name): a tensor of two axes. An input may also be rows, such as [][]float32.
	Matrix Kind = "matrix"
	// Convolution is VI_CONVOLUTION(name): [Weights]. It is always an input.
	Convolution Kind = "convolution"
	// Histogram is VI_HISTOGRAM(name): [Bins]. If bin i counts the value i, the tensor of counts alone is enough.
	Histogram Kind = "histogram"
	// Scalar is a single number. An input is a plain argument such as "float gain", and takes any Go number or bool that
	// fits. A scalar that the kernel writes is a pointer such as "global int *total", and takes a tensor of one element.
	Scalar Kind = "scalar"
)

// Direction says whether a kernel reads or writes a parameter.
type Direction string

// The directions.
const (
	// In is only read. The kernel declares it const.
	In Direction = "in"
	// Out is created by the run, unless the caller gives it. It starts as zeros, except that a given image keeps its
	// pixels.
	Out Direction = "out"
	// InOut is changed in place.
	InOut Direction = "inout"
)

// Param declares a parameter.
//
// Accept and Output are its validators. They are called before the first run, and again whenever a format differs from
// the previous run's format. They are called one at a time, and must not call the kernel's methods.
type Param struct {
	// Name is the parameter's key in [Args] and [Formats].
	Name string
	Kind Kind
	// Direction defaults to In.
	Direction Direction
	// Optional lets a run leave the parameter out, which the kernel tests with vi_has. A scalar that is left out is 0, or
	// a null pointer if it is an output. A run never creates an optional output.
	Optional bool
	// DType defaults to the type of the kernel's argument. An image has no DType.
	DType interop.DType
	// Accept, if set, is the input validator. It returns an error to reject the format of a given argument.
	Accept func(Format) error
	// Output is the output validator. It returns the format that an Out parameter must have, given the formats of the
	// parameters that the kernel reads. If it is nil, the caller must give the output, unless the output is a scalar.
	Output func(inputs Formats) (Format, error)

	// unsigned is set if the argument is a uint or a ulong. Those types have no DType, so I32 and I64 stand in.
	unsigned bool
}

// Weights is the argument of a [Convolution].
type Weights struct {
	// Rows has an odd number of rows, all of one odd length, so that there is a centre.
	Rows [][]int16
	// Scale is what the kernel should divide the weighted sum by. The default is 1.
	Scale int
}

// Bins is the argument of a [Histogram].
type Bins struct {
	// Counts is an i32 tensor of one axis.
	Counts *interop.Tensor
	// The bins divide the values from Offset up to, and not including, Offset+Range. Range defaults to the number of
	// bins.
	Offset, Range int
}

// fixedTypes holds the element type of each kind whose type is fixed.
var fixedTypes = map[Kind]interop.DType{Image: interop.U8, Convolution: interop.I16, Histogram: interop.I32}

// byValue reports whether the kernel takes the parameter as a plain number, and not through a pointer.
func (p Param) byValue() bool { return p.Kind == Scalar && p.Direction == In }

// named puts the parameter's name in front of an error.
func (p Param) named(err error) error { return fmt.Errorf("parameter %s: %w", p.Name, err) }

// resolveParams checks the declarations, and fills in their defaults in place.
func resolveParams(params []Param) error {
	for i := range params {
		p := &params[i]
		p.Direction = cmp.Or(p.Direction, In)
		switch {
		case p.Name == "":
			return fmt.Errorf("parameter %d has no name", i+1)
		case slices.ContainsFunc(params[:i], func(earlier Param) bool { return earlier.Name == p.Name }):
			return fmt.Errorf("two parameters are called %s", p.Name)
		}
		if err := p.check(); err != nil {
			return p.named(err)
		}
		p.DType = cmp.Or(p.DType, fixedTypes[p.Kind])
	}
	if !slices.ContainsFunc(params, func(p Param) bool { return p.Direction != In }) {
		return errors.New("no parameter is an output")
	}
	return nil
}

func (p Param) check() error {
	fixed := fixedTypes[p.Kind]
	switch {
	case p.DType != "" && p.DType.ByteSize() == 0:
		return fmt.Errorf("unknown element type %q", p.DType)
	case p.DType != "" && p.Kind == Image:
		return errors.New("an image has a pixel format, and no DType")
	case p.DType != "" && fixed != "" && p.DType != fixed:
		return fmt.Errorf("a %s holds %s, not %s", p.Kind, fixed, p.DType)
	case p.Kind == Convolution && p.Direction != In:
		return errors.New("a convolution can only be an input")
	case p.Output != nil && p.Direction != Out:
		return errors.New("it has an output validator, so its direction must be out")
	}
	return cmp.Or(
		choice.Check("kind", cmp.Or(p.Kind, "none"), Image, Tensor, Array, Matrix, Convolution, Histogram, Scalar),
		choice.Check("direction", p.Direction, In, Out, InOut),
	)
}
