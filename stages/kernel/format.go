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
	// maxRank is the largest number of axes. It is the length of vi_tensor.shape in the header.
	maxRank = 8
	// maxItems bounds the number of elements and of work-items, so that products of lengths cannot overflow.
	maxItems = 1 << 40
)

// Format describes the argument of a parameter: its type and size, but not its contents.
type Format struct {
	// Pixels, Width and Height describe an image. The size is the size of the frame's region of interest.
	Pixels        interop.Format
	Width, Height int
	// DType and Shape describe every other kind. DType defaults to the parameter's DType. The shape is [rows, columns]
	// for a matrix or a convolution, [bins] for a histogram, and empty for a scalar.
	DType interop.DType
	Shape []int
	// Offset and Range describe a histogram, as in [Bins].
	Offset, Range int
	// Scale describes a convolution, as in [Weights].
	Scale int
}

// Formats holds formats by the names of their parameters. A parameter that is left out of a run has no entry.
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

func (f Format) clone() Format {
	f.Shape = slices.Clone(f.Shape)
	return f
}

func (f Formats) clone() Formats {
	clone := make(Formats, len(f))
	for name, format := range f {
		clone[name] = format.clone()
	}
	return clone
}

// product multiplies lengths. It returns 0 if a length is below 1, or if the product is above maxItems.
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

// ranks holds the number of axes of each kind whose rank is fixed.
var ranks = map[Kind]int{Array: 1, Matrix: 2, Convolution: 2, Histogram: 1}

// resolve checks that the parameter can have a format. It returns the format with its defaults filled in, and without
// the fields that belong to other kinds.
func (p Param) resolve(f Format) (Format, error) {
	if p.Kind == Image {
		return Format{Pixels: f.Pixels, Width: f.Width, Height: f.Height}, checkImage(f)
	}
	if cTypes[cmp.Or(f.DType, p.DType)] != cTypes[p.DType] {
		return f, fmt.Errorf("it holds %s, and the kernel takes %s", f.DType, p.DType)
	}
	if err := p.Kind.checkShape(f.Shape); err != nil {
		return f, err
	}
	resolved := Format{DType: p.DType, Shape: slices.Clone(f.Shape)}
	switch p.Kind {
	case Scalar:
		resolved.Shape = nil
	case Convolution:
		resolved.Scale = cmp.Or(f.Scale, 1)
		return resolved, checkConvolution(f)
	case Histogram:
		resolved.Offset = f.Offset
		resolved.Range = cmp.Or(f.Range, f.Shape[0])
		return resolved, checkBins(resolved)
	}
	return resolved, nil
}

func (k Kind) checkShape(shape []int) error {
	rank, rankIsFixed := ranks[k]
	switch {
	case rankIsFixed && len(shape) != rank:
		return fmt.Errorf("its shape is %v: want %d axes for this %s", shape, rank, k)
	case len(shape) > maxRank:
		return fmt.Errorf("its shape is %v: want %d axes at most", shape, maxRank)
	case product(shape) == 0:
		return fmt.Errorf("the shape %v is empty or too large", shape)
	case k == Tensor && len(shape) == 0:
		return errors.New("it has no shape")
	case k == Scalar && product(shape) != 1:
		return fmt.Errorf("its shape is %v: want one element for a scalar", shape)
	}
	return nil
}

func checkConvolution(f Format) error {
	rows, columns := f.Shape[0], f.Shape[1]
	if rows%2 == 0 || columns%2 == 0 || f.Scale < 0 {
		return fmt.Errorf("%d rows of %d weights with a scale of %d: want odd sides, and a scale from 1",
			rows, columns, f.Scale)
	}
	return nil
}

func checkImage(f Format) error {
	layout := pixel.Layouts[string(f.Pixels)]
	switch {
	case layout == nil:
		return fmt.Errorf("unknown pixel format %q", f.Pixels)
	case !addressable(layout):
		return fmt.Errorf("the samples of %s are packed or a mosaic: convert the frame to a tensor", f.Pixels)
	case min(f.Width, f.Height) < 1 || max(f.Width, f.Height) > interop.MaxSide:
		return fmt.Errorf("an image of %dx%d: sides must be from 1 to %d", f.Width, f.Height, interop.MaxSide)
	}
	return nil
}

// checkBins requires a value for every bin, and keeps the arithmetic of the header's vi_bin from overflowing a long.
func checkBins(f Format) error {
	const maxValue = 1 << 32
	bins := f.Shape[0]
	overflows := bins > math.MaxInt32 || f.Range > maxValue || f.Offset < -maxValue || f.Offset > maxValue
	if overflows || f.Range < bins {
		return fmt.Errorf("%d bins for %d values from %d: want a value or more for each bin, and numbers within 2^32",
			bins, f.Range, f.Offset)
	}
	return nil
}

// describe returns the bytes of a parameter's NAME_info argument, which is the header's struct for the kind, such as
// vi_matrix. The zero Format describes a parameter that is left out. An image that is given needs describeImage.
func (k Kind) describe(f Format) []byte {
	var (
		count int64
		shape [maxRank]int64
	)
	if len(f.Shape) > 0 {
		count = int64(product(f.Shape))
	}
	for i, length := range f.Shape {
		shape[i] = int64(length)
	}
	rows, columns := shape[0], shape[1]

	fields := []int64{count}
	switch k {
	case Image:
		return imageInfo{}.bytes()
	case Tensor:
		fields = append(fields, int64(len(f.Shape)))
		fields = append(fields, shape[:]...)
	case Matrix:
		fields = append(fields, columns, rows)
	case Convolution:
		fields = append(fields, columns, rows, int64(max(f.Scale, 1)))
	case Histogram:
		fields = append(fields, int64(f.Offset), int64(f.Range))
	case Array, Scalar:
	}
	return compute.Cast[byte](fields)
}
