// Package canvas draws motion and a model's results over a frame's picture.
package canvas

import (
	"cmp"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Canvas is a frame's picture on the host. Its drawing methods take coordinates in the frame's pixels.
type Canvas struct {
	*image.RGBA
	// geometry maps the frame's pixels to the canvas's.
	geometry convert.Geometry
	layout   layout
}

// SizeFor returns the size of a frame's whole picture in square pixels, shrunk to maxSide if it is larger. Pixels are
// made square by stretching one axis, so that no detail is lost. Both sides are even, as 4:2:0 video needs.
func SizeFor(frame *interop.Frame, maxSide int) image.Point {
	pixelAspect := cmp.Or(frame.PixelAspect, 1)
	width := float64(frame.Shown().Dx()) * max(pixelAspect, 1)
	height := float64(frame.Shown().Dy()) / min(pixelAspect, 1)
	if frame.Orientation.Transpose {
		width, height = height, width
	}
	scale := min(float64(maxSide)/max(width, height), 1)
	even := func(side float64) int { return 2 * max(int(math.Round(side*scale/2)), 1) }
	return image.Pt(even(width), even(height))
}

// New letterboxes a frame's whole picture into a canvas of the given size. It ignores the region of interest.
func New(converter *convert.Converter, frame *interop.Frame, size image.Point) (*Canvas, error) {
	whole := frame.View(image.Rectangle{})
	defer whole.Release()
	if convert.CheckColor(whole.Color) != nil {
		// Motion can be found in frames whose colours cannot be converted. Approximate colours do for a backdrop.
		whole.Color.Matrix = interop.BT2020
	}
	spec := convert.Spec{Width: size.X, Height: size.Y, Fit: convert.Letterbox, DType: interop.U8, Layout: convert.NHWC}
	tensor, err := converter.Convert(spec, whole)
	if err != nil {
		return nil, err
	}
	defer tensor.Release()
	rgb, err := tensor.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	return &Canvas{RGBA: picture.FromRow(spec, rgb), geometry: spec.Geometry(whole)}, nil
}

func (c *Canvas) shorterSide() int { return min(c.Rect.Dx(), c.Rect.Dy()) }

// pen returns the width of a thin line, which grows with the canvas.
func (c *Canvas) pen() int { return 1 + c.shorterSide()/1000 }

// point is a place in the canvas's pixels. Pixel i spans i to i+1.
type point struct{ x, y float64 }

// farAway bounds coordinates, so that they fit in an int.
const farAway = 1 << 20

// at maps a place in the frame to the canvas. NaN is mapped far outside it.
func (c *Canvas) at(x, y float64) point {
	bounded := func(v float64) float64 {
		if math.IsNaN(v) {
			return -farAway
		}
		return min(max(v, -farAway), farAway)
	}
	x, y = c.geometry.ToTensor(x, y)
	return point{bounded(x), bounded(y)}
}

// area maps a box in the frame to the canvas's nearest pixels, of which it has at least one.
func (c *Canvas) area(box infer.Box) image.Rectangle {
	from, to := c.at(box[0], box[1]), c.at(box[2], box[3])
	left, top := int(math.Round(from.x)), int(math.Round(from.y))
	return image.Rect(left, top, max(int(math.Round(to.x)), left+1), max(int(math.Round(to.y)), top+1))
}

func pixelsIn(r image.Rectangle) int { return r.Dx() * r.Dy() }

// sideOf returns the side of a square that has a rectangle's area.
func sideOf(r image.Rectangle) float64 { return math.Sqrt(float64(pixelsIn(r))) }
