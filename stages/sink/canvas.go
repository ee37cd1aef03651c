package sink

import (
	"image"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Canvas is a frame's picture on the host, for results to be drawn on.
type Canvas struct {
	*image.RGBA
	drawing canvas.Canvas
}

// NewCanvas returns a canvas of a frame's whole picture, in square pixels. A picture that exceeds longestSide is shrunk
// to fit. The device must be able to read the frame.
func NewCanvas(device *interop.Device, frame *interop.Frame, longestSide int) (*Canvas, error) {
	converter, err := convert.New(device)
	if err != nil {
		return nil, err
	}
	drawing, err := canvas.New(converter, frame, canvas.SizeFor(frame, longestSide))
	if err != nil {
		return nil, err
	}
	return &Canvas{RGBA: drawing.RGBA, drawing: *drawing}, nil
}

// target returns the canvas to draw on. It follows the RGBA field, which the caller may have replaced.
func (c *Canvas) target() *canvas.Canvas {
	c.drawing.RGBA = c.RGBA
	return &c.drawing
}

// Result draws each box in the colour of its track, or else of its class, and lists a classifier's classes at the top
// left.
func (c *Canvas) Result(result infer.Result) { c.target().Result(result) }

// Motion draws the result's field that has the given index: a trail behind each block that moved, a box around each
// region, and the camera's motion.
func (c *Canvas) Motion(result *motion.Result, index int, block motion.Block, scene motion.Scene) error {
	data, err := result.Forward.Map(interop.Read)
	if err != nil {
		return err
	}
	shape := result.Costs.Shape()
	columns := shape[2]
	blocks := shape[1] * columns
	field := compute.Cast[motion.Vector](data)[index*blocks:][:blocks]
	c.target().Motion(field, columns, block, scene)
	return result.Forward.Unmap()
}

// Picture converts one row of a tensor back to an image, and undoes the normalisation of the spec that made the row.
// The spec must have a size.
func Picture(spec convert.Spec, row []byte) *image.RGBA { return picture.FromRow(spec, row) }
