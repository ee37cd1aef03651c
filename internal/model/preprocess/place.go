package preprocess

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// The placers of transformers' processors. Each also serves a tensor of another size than its config's, which a model's
// input or the user may ask for.

// cropper is a placer that can keep another share of the picture than its config's.
type cropper interface {
	keeping(share fraction) convert.Placer
}

func placed(corner, size image.Point) convert.Placement {
	return convert.Placement{Corner: corner, Width: float64(size.X), Height: float64(size.Y)}
}

// centred leaves an odd pixel of overhang or of padding at the right and the bottom.
func centred(size, tensor image.Point) convert.Placement {
	return placed(tensor.Sub(size).Div(2), size)
}

// centreCrop resizes a picture and keeps its centre. A picture that is smaller than the crop gets a border.
type centreCrop struct {
	resize    resizer
	stretches bool
	crop      image.Point
	// share, if set, replaces the share of the picture that resize and crop keep.
	share fraction
}

func (c centreCrop) Place(picture, tensor image.Point) convert.Placement {
	if tensor == c.crop && c.share == 0 {
		return centred(c.resize.of(picture), tensor)
	}
	resized := c.resize.of(c.crop)
	box := image.Pt(max(resized.X*tensor.X/c.crop.X, 1), max(resized.Y*tensor.Y/c.crop.Y, 1))
	if c.share != 0 {
		box = image.Pt(c.share.before(tensor.X), c.share.before(tensor.Y))
	}
	if c.stretches {
		return centred(box, tensor)
	}
	return centred(cover(box).of(picture), tensor)
}

func (c centreCrop) keeping(share fraction) convert.Placer {
	c.share = share
	return c
}

// cornerPad resizes a picture, and pads it at the right and the bottom to the canvas's size.
type cornerPad struct {
	resize resizer
	canvas image.Point
}

func (c cornerPad) Place(picture, tensor image.Point) convert.Placement {
	size := c.resize.of(picture)
	// The library fails on a picture that comes out larger than the canvas. Cropping it would lose objects.
	if tensor != c.canvas || size.X > tensor.X || size.Y > tensor.Y {
		size = within(tensor, math.Round).of(picture)
	}
	return placed(image.Point{}, size)
}

// centrePad resizes a picture, and pads it on all sides to a multiple.
type centrePad struct {
	resize   resizer
	multiple int
}

func (c centrePad) canvas(picture image.Point) image.Point {
	size := c.resize.of(picture)
	return image.Pt(compute.RoundUp(size.X, c.multiple), compute.RoundUp(size.Y, c.multiple))
}

func (c centrePad) Place(picture, tensor image.Point) convert.Placement {
	if tensor != c.canvas(picture) {
		return placed(image.Point{}, tensor)
	}
	return centred(c.resize.of(picture), tensor)
}

// squarePad pads a picture to a square and then resizes the square, so the picture's edge may fall between pixels.
type squarePad struct{}

func (squarePad) Place(picture, tensor image.Point) convert.Placement {
	side := float64(max(picture.X, picture.Y))
	return convert.Placement{
		Width:  max(float64(picture.X*tensor.X)/side, 1),
		Height: max(float64(picture.Y*tensor.Y)/side, 1),
	}
}
