package sink

import (
	"cmp"
	"fmt"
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
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

var (
	white       = color.RGBA{255, 255, 255, 255}
	vectorColor = color.RGBA{80, 255, 120, 255}
	regionColor = color.RGBA{255, 70, 200, 255}
)

// Canvas is a frame's picture on the host, for results to be drawn on.
type Canvas struct {
	*image.RGBA
	geometry convert.Geometry
	labels   []image.Rectangle
}

// NewCanvas makes one of the whole picture, in square pixels, shrunk to the longest side if it is larger. The device
// must be able to read the frame.
func NewCanvas(device *interop.Device, frame *interop.Frame, longestSide int) (*Canvas, error) {
	converter, err := convert.New(device)
	if err != nil {
		return nil, err
	}
	return newCanvas(converter, frame, canvasSize(frame, longestSide))
}

func newCanvas(converter *convert.Converter, frame *interop.Frame, size image.Point) (*Canvas, error) {
	whole := frame.View(image.Rectangle{})
	defer whole.Release()
	if convert.CheckColor(whole.Color) != nil { // it is only the backdrop for motion, which needs no colour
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
	return &Canvas{RGBA: Picture(spec, rgb), geometry: spec.Geometry(whole)}, nil
}

func canvasSize(frame *interop.Frame, longestSide int) image.Point {
	width, height := float64(frame.Shown().Dx())*cmp.Or(frame.PixelAspect, 1), float64(frame.Shown().Dy())
	if frame.Orientation.Transpose {
		width, height = height, width
	}
	scale := min(float64(longestSide)/max(width, height), 1)
	even := func(side float64) int { return 2 * max(int(math.Round(side*scale/2)), 1) }
	return image.Pt(even(width), even(height))
}

// pen is the width of a thin line, which grows with the picture.
func (c *Canvas) pen() int { return 1 + min(c.Rect.Dx(), c.Rect.Dy())/1000 }

func (c *Canvas) line(x1, y1, x2, y2 float64, width int, ink color.RGBA) {
	x1, y1 = c.geometry.ToTensor(x1, y1)
	x2, y2 = c.geometry.ToTensor(x2, y2)
	steps := math.Ceil(max(math.Abs(x2-x1), math.Abs(y2-y1), 1))
	for step := 0.0; step <= steps; step++ {
		x, y := int(x1+(x2-x1)*step/steps)-width/2, int(y1+(y2-y1)*step/steps)-width/2
		for i := range width * width {
			c.SetRGBA(x+i%width, y+i/width, ink)
		}
	}
}

func (c *Canvas) box(r image.Rectangle, ink color.RGBA) {
	x1, y1, x2, y2 := float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)
	for _, side := range [][4]float64{{x1, y1, x2, y1}, {x2, y1, x2, y2}, {x2, y2, x1, y2}, {x1, y2, x1, y1}} {
		c.line(side[0], side[1], side[2], side[3], 2*c.pen(), ink)
	}
}

var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, _ := opentype.Parse(gomedium.TTF) // it is built in
	return parsed
})

// label writes above a point, or as near as fits and is not under an earlier label.
func (c *Canvas) label(at image.Point, text string, background color.RGBA) {
	face, _ := opentype.NewFace(typeface(), &opentype.FaceOptions{Size: max(float64(min(c.Rect.Dx(), c.Rect.Dy()))/36, 12), DPI: 72}) // it never fails
	margin := 2 * c.pen()
	size := image.Pt(font.MeasureString(face, text).Ceil()+2*margin, face.Metrics().Height.Ceil()+margin)
	x, y := c.geometry.ToTensor(float64(at.X), float64(at.Y))
	tag := image.Rectangle{Max: size}.Add(image.Pt(max(min(int(x)-c.pen(), c.Rect.Dx()-size.X), 0), max(int(y)-size.Y, 0)))
	for slices.ContainsFunc(c.labels, tag.Overlaps) && tag.Max.Y+size.Y <= c.Rect.Dy() {
		tag = tag.Add(image.Pt(0, size.Y))
	}
	c.labels = append(c.labels, tag)
	draw.Draw(c.RGBA, tag, image.NewUniform(background), image.Point{}, draw.Src)
	dot := fixed.P(tag.Min.X+margin, tag.Min.Y+margin/2+face.Metrics().Ascent.Ceil())
	(&font.Drawer{Dst: c.RGBA, Src: image.Black, Face: face, Dot: dot}).DrawString(text)
}

// Motion draws one of a result's fields: a trail behind each block that moved, a box around each region, and the
// camera's motion.
func (c *Canvas) Motion(result *motion.Result, index int, block motion.Block, scene motion.Scene) error {
	data, err := result.Forward.Map(interop.Read)
	if err != nil {
		return err
	}
	shape := result.Costs.Shape()
	c.motion(compute.Cast[motion.Vector](data)[index*shape[1]*shape[2]:][:shape[1]*shape[2]], shape[2], block.Side(), scene)
	return result.Forward.Unmap()
}

func (c *Canvas) motion(field []motion.Vector, columns, side int, scene motion.Scene) {
	if scene.Cut {
		c.label(image.Point{}, "cut", white)
		return
	}
	// Finer fields are thinned, to stay readable.
	every := max(8/side, 1)
	for i, v := range field {
		column, row := i%columns, i/columns
		if column%every == 0 && row%every == 0 && math.Hypot(float64(v.X), float64(v.Y)) >= 3 {
			x, y := (float64(column)+0.5)*float64(side), (float64(row)+0.5)*float64(side)
			c.line(x, y, x+float64(v.X)/4, y+float64(v.Y)/4, c.pen(), vectorColor)
			c.line(x, y, x, y, 2*c.pen(), vectorColor)
		}
	}
	for _, region := range scene.Regions {
		c.box(region.Box, regionColor)
		c.label(region.Box.Min, fmt.Sprintf("%+.1f, %+.1f", region.Velocity[0], region.Velocity[1]), regionColor)
	}
	c.label(image.Point{}, fmt.Sprintf("shift %+.1f, %+.1f  activity %.0f%%", jsonline.Round(scene.Shift[0], 1), jsonline.Round(scene.Shift[1], 1), 100*scene.Activity), white)
}
