package canvas

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// maskOpacity, of 255, leaves the object plain to see.
const maskOpacity = 85

// masks tints each object's mask, and outlines it. A pixel is tinted only once, by the first mask that has it, because
// layers of tint would hide the picture.
func (c *Canvas) masks(objects []object) {
	var tinted *image.Alpha
	for _, o := range objects {
		if o.Mask == nil {
			continue
		}
		if tinted == nil {
			tinted = image.NewAlpha(c.Rect)
		}
		shape := c.resample(o.Mask)
		edge := max(o.stroke/2, 1)
		for y := shape.Rect.Min.Y; y < shape.Rect.Max.Y; y++ {
			row := shape.Pix[shape.PixOffset(shape.Rect.Min.X, y):][:shape.Rect.Dx()]
			for i, alpha := range row {
				x := shape.Rect.Min.X + i
				switch done := &tinted.Pix[tinted.PixOffset(x, y)]; {
				case alpha == 0:
				case isNearEdge(shape, x, y, edge):
					c.blend(x, y, o.color, 255)
					*done = 255
				case *done == 0:
					c.blend(x, y, o.color, maskOpacity)
					*done = 255
				}
			}
		}
	}
}

// isNearEdge reports whether a shape ends within a distance of a pixel, along the pixel's row or column.
func isNearEdge(shape *image.Alpha, x, y, distance int) bool {
	r := shape.Rect
	if x-distance < r.Min.X || x+distance >= r.Max.X || y-distance < r.Min.Y || y+distance >= r.Max.Y {
		return true
	}
	i, rows := shape.PixOffset(x, y), distance*shape.Stride
	return shape.Pix[i-distance]&shape.Pix[i+distance]&shape.Pix[i-rows]&shape.Pix[i+rows] == 0
}

// resample returns a mask in the canvas's pixels.
func (c *Canvas) resample(mask *infer.Mask) *image.Alpha {
	source := mask.Alpha()
	shape := image.NewAlpha(c.area(infer.BoxOf(source.Rect)).Intersect(c.Rect))
	columns := make([]int, shape.Rect.Dx())
	for i := range columns {
		x, _ := c.geometry.ToPicture(float64(shape.Rect.Min.X+i)+0.5, 0)
		columns[i] = int(math.Floor(x))
	}
	for row := range shape.Rect.Dy() {
		_, y := c.geometry.ToPicture(0, float64(shape.Rect.Min.Y+row)+0.5)
		sourceY := int(math.Floor(y))
		for i, x := range columns {
			shape.Pix[row*shape.Stride+i] = source.AlphaAt(x, sourceY).A
		}
	}
	return shape
}
