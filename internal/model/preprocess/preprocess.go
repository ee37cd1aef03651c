// Package preprocess works out the tensor that a model wants for a picture.
//
// Three sources have a say, each overruling the one before: the usual [Preprocessing] of the model's family, what the
// model's own files declare ([Declared]), and the model's input port with the caller's options ([Preprocessing.FitTo]).
// Without a model, [ReadForVideo] and [Declared.Alone] give the preprocessing of a folder of configs.
package preprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Preprocessing says how a model wants its pictures. It is a conversion spec whose size may follow each picture's.
type Preprocessing struct {
	// Spec has no width or height where the size follows each picture's. The other fields then decide the size.
	convert.Spec
	// ShortestEdge, if set, is the length that a picture's shorter side is scaled to.
	ShortestEdge int
	// LongestEdge is the maximum length of a picture's longer side. It overrules ShortestEdge.
	LongestEdge int
	// Multiple, if set, divides both sides. They are rounded up to it where only LongestEdge is set.
	Multiple int
	// Choose is nil unless a video processor has its own choice of frames.
	Choose Chooser

	// tensorSize, if set, is a config's rule for a size that follows each picture's. It replaces the fields above.
	tensorSize resizer
	// padsWithZero says that the padding is 0 after normalising.
	padsWithZero bool
	doubts       []doubt
}

func (p Preprocessing) hasSize() bool { return p.Width > 0 || p.LongestEdge > 0 || p.tensorSize != nil }

// ImageNet returns torchvision's preprocessing for classifiers: resize to 256, crop to 224, and normalise.
func ImageNet() Preprocessing {
	return Preprocessing{Spec: convert.Spec{
		Width: 224, Height: 224, Fit: convert.Crop, CropFraction: 0.875,
		Mean: slices.Clone(imageNetMean), Std: slices.Clone(imageNetStd),
	}}
}

// SpecFor returns the conversion spec for a frame. The spec always has a size.
func (p Preprocessing) SpecFor(frame *interop.Frame) convert.Spec {
	spec := p.Spec
	if spec.Width == 0 {
		size := p.sizeFor(frame)
		spec.Width, spec.Height = size.X, size.Y
	}
	return spec
}

// sizeFor returns the size that follows a frame's region. The rules of transformers ignore the pixel aspect ratio.
func (p Preprocessing) sizeFor(frame *interop.Frame) image.Point {
	switch {
	case p.tensorSize != nil:
		return p.tensorSize.of(frame.Region().Size())
	case p.ShortestEdge > 0:
		return resizer(edges{p.ShortestEdge, p.LongestEdge}.resize).of(frame.Region().Size())
	}
	width, height := float64(frame.Region().Dx()), float64(frame.Region().Dy())
	pixelAspect := cmp.Or(frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
		height *= pixelAspect
	} else {
		width *= pixelAspect
	}
	scale := min(1, float64(p.LongestEdge)/max(width, height))
	scaled := func(length float64) int {
		rounded := max(int(math.Round(length*scale)), 1)
		return compute.RoundUp(rounded, max(p.Multiple, 1))
	}
	return image.Pt(scaled(width), scaled(height))
}

// InputShape returns the shape of a batch's tensor, with −1 for a size that follows each picture's.
func (p Preprocessing) InputShape(batch int) []int {
	spec := p.Spec
	if spec.Width == 0 {
		spec.Width, spec.Height = -1, -1
	}
	return spec.Shape(batch)
}

// String summarises the fit, the channels and the levels for a note to the user.
func (p Preprocessing) String() string {
	spec := p.Resolve(nil)
	white := 1
	if spec.DType == interop.U8 {
		white = 255
	}
	text := fmt.Sprint(spec.Fit, ", ", spec.Channels, " from 0 to ", white)
	if spec.Mean != nil {
		text += fmt.Sprint(", mean ", spec.Mean, ", std ", spec.Std)
	}
	return text
}
