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

// The kinds, each with how a kernel declares it and what [Args] gives for it.
const (
	// Image is VI_IMAGE(name): an *interop.Frame, seen as its upright region.
	Image Kind = "image"
	// Tensor is VI_TENSOR(type, name): an *interop.Tensor of up to eight axes.
	Tensor Kind = "tensor"
	// Array is VI_ARRAY(type, name): a tensor of one axis, or as an input a slice such as []float32.
	Array Kind = "array"
	// Matrix is VI_MATRIX(type, name): a tensor of two axes, or as an input rows such as [][]float32.
	Matrix Kind = "matrix"
	// Convolution is VI_CONVOLUTION(name): [Weights]. It is always an input.
	Convolution Kind = "convolution"
	// Histogram is VI_HISTOGRAM(name): [Bins], or their tensor alone if each bin is one value from 0.
	Histogram Kind = "histogram"
	// Scalar is, as an input, a plain argument such as "float gain": any Go number or bool that fits. Otherwise it is
	// a pointer such as "global int *total": a tensor of one element.
	Scalar Kind = "scalar"
)

// Direction says whether a kernel reads or writes a parameter.
type Direction string

// The directions.
const (
	// In is only read. The kernel declares it const.
	In Direction = "in"
	// Out is made by the run, unless it is given. It starts as zeros, but for an image that is given.
	Out Direction = "out"
	// InOut is changed in place.
	InOut Direction = "inout"
)

// Param declares a parameter.
//
// Validators run before the first run, and again whenever a format is not that of the run before. They run one at a
// time, and must not call the kernel.
type Param struct {
	// Name is the parameter's key in [Args] and [Formats].
	Name string
	Kind Kind
	// Direction defaults to In.
	Direction Direction
	// Optional parameters may be left out, which the kernel tests with vi_has. A scalar is then 0, or a null pointer.
	// A run does not make an optional output.
	Optional bool
	// DType defaults to the type of the kernel's argument. Images have none.
	DType interop.DType
	// Accept, if set, is the input validator. It may reject the format of what is given.
	Accept func(Format) error
	// Output is the output validator. It says what an Out must be, from the formats of what is read. Without it, an
	// Out that is not a scalar must be given.
	Output func(inputs Formats) (Format, error)

	// unsigned is set for a uint or ulong, which have no DType of their own.
	unsigned bool
}

// Weights are a convolution's.
type Weights struct {
	// Rows has an odd number of rows, all of one odd length, so that there is a centre.
	Rows [][]int16
	// Scale is what the kernel should divide the weighted sum by. The default is 1.
	Scale int
}

// Bins are a histogram's.
type Bins struct {
	// Counts is an i32 tensor of one axis.
	Counts *interop.Tensor
	// The bins share the values from Offset up to, and not including, Offset+Range. Range defaults to their number.
	Offset, Range int
}

// fixedTypes are those of the kinds that leave no choice.
var fixedTypes = map[Kind]interop.DType{Image: interop.U8, Convolution: interop.I16, Histogram: interop.I32}

func (p Param) byValue() bool { return p.Kind == Scalar && p.Direction == In }

func (p Param) named(err error) error { return fmt.Errorf("parameter %s: %w", p.Name, err) }

// checkParams also fills in their defaults.
func checkParams(params []Param) error {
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
	switch fixed := fixedTypes[p.Kind]; {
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
