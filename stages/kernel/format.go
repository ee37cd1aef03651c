package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	// maxRank is the length of a vi_tensor's shape.
	maxRank = 8
	// maxItems bounds elements and work-items, so that their products cannot overflow.
	maxItems = 1 << 40
)

// Format describes what a parameter is given, apart from its contents.
type Format struct {
	// Pixels, Width and Height are an image's. The size is that of the frame's region.
	Pixels        interop.Format
	Width, Height int
	// DType and Shape are every other kind's. DType defaults to the parameter's. A matrix and a convolution have rows
	// and then columns, a histogram has bins, and a scalar has no shape.
	DType interop.DType
	Shape []int
	// Offset and Range are a histogram's, as in [Bins].
	Offset, Range int
	// Scale is a convolution's, as in [Weights].
	Scale int
}

// Formats holds parameters' formats by their names. Those that are left out are not in it.
type Formats map[string]Format

func (f Format) String() string {
	switch {
	case f.Pixels != "":
		return fmt.Sprintf("%s %dx%d", f.Pixels, f.Width, f.Height)
	case f.Range != 0:
		return fmt.Sprintf("%s %v from %d to %d", f.DType, f.Shape, f.Offset, f.Offset+f.Range)
	}
	return fmt.Sprintf("%s %v", f.DType, f.Shape)
}

func (f Format) equal(g Format) bool {
	return f.Pixels == g.Pixels && f.Width == g.Width && f.Height == g.Height && f.DType == g.DType &&
		slices.Equal(f.Shape, g.Shape) && f.Offset == g.Offset && f.Range == g.Range && f.Scale == g.Scale
}

func (f Formats) clone() Formats {
	clone := make(Formats, len(f))
	for name, format := range f {
		format.Shape = slices.Clone(format.Shape)
		clone[name] = format
	}
	return clone
}

// product is 0 if a number is below 1, or they come to too many.
func product(numbers []int) int {
	all := 1
	for _, n := range numbers {
		if n < 1 || n > maxItems/all {
			return 0
		}
		all *= n
	}
	return all
}

// ranks are the numbers of axes of the kinds that have only one.
var ranks = map[Kind]int{Array: 1, Matrix: 2, Convolution: 2, Histogram: 1}

// resolve checks that the parameter can have a format, and returns it with its defaults and only the kind's fields.
func (p Param) resolve(f Format) (Format, error) {
	if p.Kind == Image {
		return Format{Pixels: f.Pixels, Width: f.Width, Height: f.Height}, checkImage(f)
	}
	resolved := Format{DType: p.DType, Shape: slices.Clone(f.Shape)}
	switch rank, fixed := ranks[p.Kind]; {
	case cTypes[cmp.Or(f.DType, p.DType)] != cTypes[p.DType]:
		return f, fmt.Errorf("it holds %s, and the kernel takes %s", f.DType, p.DType)
	case fixed && len(f.Shape) != rank:
		return f, fmt.Errorf("its shape is %v: want %d axes for this %s", f.Shape, rank, p.Kind)
	case len(f.Shape) > maxRank:
		return f, fmt.Errorf("its shape is %v: want %d axes at most", f.Shape, maxRank)
	case product(f.Shape) == 0:
		return f, fmt.Errorf("the shape %v is empty or too large", f.Shape)
	case p.Kind == Tensor && len(f.Shape) == 0:
		return f, errors.New("it has no shape")
	case p.Kind == Scalar && product(f.Shape) != 1:
		return f, fmt.Errorf("its shape is %v: want one element for a scalar", f.Shape)
	case p.Kind == Scalar:
		resolved.Shape = nil
	case p.Kind == Convolution:
		if resolved.Scale = cmp.Or(f.Scale, 1); f.Shape[0]%2 == 0 || f.Shape[1]%2 == 0 || f.Scale < 0 {
			return f, fmt.Errorf("%d rows of %d weights with a scale of %d: want odd sides, and a scale from 1", f.Shape[0], f.Shape[1], f.Scale)
		}
	case p.Kind == Histogram:
		resolved.Offset, resolved.Range = f.Offset, cmp.Or(f.Range, f.Shape[0])
		return resolved, checkBins(resolved)
	}
	return resolved, nil
}

func checkImage(f Format) error {
	switch {
	case pixel.Layouts[string(f.Pixels)] == nil:
		return fmt.Errorf("unknown pixel format %q", f.Pixels)
	case !addressable(pixel.Layouts[string(f.Pixels)]):
		return fmt.Errorf("the samples of %s are packed or a mosaic: convert the frame to a tensor", f.Pixels)
	case min(f.Width, f.Height) < 1 || max(f.Width, f.Height) > interop.MaxSide:
		return fmt.Errorf("an image of %dx%d: sides must be from 1 to %d", f.Width, f.Height, interop.MaxSide)
	}
	return nil
}

// checkBins keeps the helpers' arithmetic within a long.
func checkBins(f Format) error {
	const widest = 1 << 32
	if f.Shape[0] > math.MaxInt32 || f.Range < f.Shape[0] || f.Range > widest || f.Offset < -widest || f.Offset > widest {
		return fmt.Errorf("%d bins for %d values from %d: want a value or more for each bin, and numbers within 2^32", f.Shape[0], f.Range, f.Offset)
	}
	return nil
}

// describe returns the header's struct for the kind. The zero format gives that of a parameter that is left out.
func (k Kind) describe(f Format) []byte {
	var shape [maxRank]int64
	for i, n := range f.Shape {
		shape[i] = int64(n)
	}
	fields := []int64{0}
	if len(f.Shape) > 0 {
		fields[0] = int64(product(f.Shape))
	}
	switch k {
	case Image:
		return imageInfo{}.bytes()
	case Tensor:
		fields = append(append(fields, int64(len(f.Shape))), shape[:]...)
	case Matrix:
		fields = append(fields, shape[1], shape[0])
	case Convolution:
		fields = append(fields, shape[1], shape[0], int64(max(f.Scale, 1)))
	case Histogram:
		fields = append(fields, int64(f.Offset), int64(f.Range))
	case Array, Scalar:
	}
	return compute.Cast[byte](fields)
}
