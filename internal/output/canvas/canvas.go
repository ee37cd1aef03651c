// Package canvas draws motion and a model's results over a frame's picture.
package canvas

import (
	"cmp"
	"image"
	"image/color"
	"math"
	"slices"
	"sync"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/interop"
)

var white = color.RGBA{255, 255, 255, 255}

var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, _ := opentype.Parse(gomedium.TTF) // the font is built in, and valid
	return parsed
})

// Canvas is a frame's picture on the host. Its drawing methods take coordinates in the frame's pixels.
type Canvas struct {
	*image.RGBA
	// geometry maps the frame's pixels to the canvas's.
	geometry convert.Geometry
	// labels are the areas that labels already cover.
	labels []image.Rectangle
}

// SizeFor returns the size of a frame's whole picture in square pixels, shrunk to maxSide if it is larger. Both sides
// are even, as 4:2:0 video needs.
func SizeFor(frame *interop.Frame, maxSide int) image.Point {
	width := float64(frame.Shown().Dx()) * cmp.Or(frame.PixelAspect, 1)
	height := float64(frame.Shown().Dy())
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

// line draws with a square brush, whose width is in the canvas's pixels.
func (c *Canvas) line(x1, y1, x2, y2 float64, width int, ink color.RGBA) {
	x1, y1 = c.geometry.ToTensor(x1, y1)
	x2, y2 = c.geometry.ToTensor(x2, y2)
	steps := math.Ceil(max(math.Abs(x2-x1), math.Abs(y2-y1), 1))
	for step := 0.0; step <= steps; step++ {
		left := int(x1+(x2-x1)*step/steps) - width/2
		top := int(y1+(y2-y1)*step/steps) - width/2
		for y := top; y < top+width; y++ {
			for x := left; x < left+width; x++ {
				c.SetRGBA(x, y, ink)
			}
		}
	}
}

func (c *Canvas) dot(x, y float64, width int, ink color.RGBA) { c.line(x, y, x, y, width, ink) }

func (c *Canvas) box(r image.Rectangle, ink color.RGBA) {
	left, top := float64(r.Min.X), float64(r.Min.Y)
	right, bottom := float64(r.Max.X), float64(r.Max.Y)
	width := 2 * c.pen()
	c.line(left, top, right, top, width, ink)
	c.line(right, top, right, bottom, width, ink)
	c.line(right, bottom, left, bottom, width, ink)
	c.line(left, bottom, left, top, width, ink)
}

// label writes black text on a coloured background, above a point.
func (c *Canvas) label(at image.Point, text string, background color.RGBA) {
	options := opentype.FaceOptions{Size: max(float64(c.shorterSide())/36, 12), DPI: 72}
	face, _ := opentype.NewFace(typeface(), &options) // NewFace never fails
	metrics := face.Metrics()
	margin := 2 * c.pen()
	size := image.Pt(font.MeasureString(face, text).Ceil()+2*margin, metrics.Height.Ceil()+margin)
	area := c.placeLabel(at, size)

	draw.Draw(c.RGBA, area, image.NewUniform(background), image.Point{}, draw.Src)
	baseline := fixed.P(area.Min.X+margin, area.Min.Y+margin/2+metrics.Ascent.Ceil())
	drawer := font.Drawer{Dst: c.RGBA, Src: image.Black, Face: face, Dot: baseline}
	drawer.DrawString(text)
}

// placeLabel reserves an area above a point. It moves the area inside the canvas, and then down past earlier labels.
func (c *Canvas) placeLabel(at, size image.Point) image.Rectangle {
	x, y := c.geometry.ToTensor(float64(at.X), float64(at.Y))
	left := max(min(int(x)-c.pen(), c.Rect.Dx()-size.X), 0)
	top := max(int(y)-size.Y, 0)
	area := image.Rect(left, top, left+size.X, top+size.Y)
	for slices.ContainsFunc(c.labels, area.Overlaps) && area.Max.Y+size.Y <= c.Rect.Dy() {
		area = area.Add(image.Pt(0, size.Y))
	}
	c.labels = append(c.labels, area)
	return area
}
