package head

import (
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// Box is x1, y1, x2, y2.
type Box [4]float64

// BoxOf returns the box that covers a rectangle's pixels.
func BoxOf(r image.Rectangle) Box {
	return Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
}

// Area is 0 for a box that is empty.
func (b Box) Area() float64 {
	if b[2] > b[0] && b[3] > b[1] {
		return (b[2] - b[0]) * (b[3] - b[1])
	}
	return 0
}

// Intersect returns the part that two boxes share, which may be empty.
func (b Box) Intersect(other Box) Box {
	return Box{max(b[0], other[0]), max(b[1], other[1]), min(b[2], other[2]), min(b[3], other[3])}
}

// IoU returns the area of two boxes' intersection, over the area of their union.
func (b Box) IoU(other Box) float64 {
	shared := b.Intersect(other).Area()
	if shared == 0 {
		return 0
	}
	return shared / (b.Area() + other.Area() - shared)
}

// boxDecoder rewrites a candidate's box as corners in the input tensor's pixels, and its extras as points there.
type boxDecoder func(*scan.Candidate)

// fromCorners decodes a box that is corners already.
func fromCorners(*scan.Candidate) {}

// fromCentre decodes a box that is a centre, a width and a height.
func fromCentre(c *scan.Candidate) {
	x, y := c.Box[0], c.Box[1]
	halfWidth, halfHeight := c.Box[2]/2, c.Box[3]/2
	c.Box = [4]float32{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}

// fromGrid decodes a box that is relative to its anchor's cell. The centre is an offset from the cell's corner, the
// width and height are logarithms, and all four count strides.
func fromGrid(size image.Point, stride int) boxDecoder {
	across := gridOf(size, stride).X
	step := float32(stride)
	return func(c *scan.Candidate) {
		cell := [2]float32{float32(int(c.Anchor) % across), float32(int(c.Anchor) / across)}
		for axis := range 2 {
			c.Box[axis] = (c.Box[axis] + cell[axis]) * step
			c.Box[2+axis] = float32(math.Exp(float64(c.Box[2+axis]))) * step
		}
		for i := range c.Extra {
			c.Extra[i] = (c.Extra[i] + cell[i%2]) * step
		}
		fromCentre(c)
	}
}

// fromRotated decodes a box that is a centre, a width and a height, whose first extra is an angle in radians, clockwise
// in the picture. The extras become the four corners, and the box becomes their bounds.
func fromRotated(c *scan.Candidate) {
	sin, cos := math.Sincos(float64(c.Extra[0]))
	x, y := c.Box[0], c.Box[1]
	halfWidth, halfHeight := c.Box[2]/2, c.Box[3]/2
	c.Box = [4]float32{x, y, x, y}
	for i, sign := range [4][2]float32{{-1, -1}, {1, -1}, {1, 1}, {-1, 1}} {
		along, across := sign[0]*halfWidth, sign[1]*halfHeight
		cornerX := x + along*float32(cos) - across*float32(sin)
		cornerY := y + along*float32(sin) + across*float32(cos)
		c.Extra[2*i], c.Extra[2*i+1] = cornerX, cornerY
		c.Box = [4]float32{min(c.Box[0], cornerX), min(c.Box[1], cornerY), max(c.Box[2], cornerX), max(c.Box[3], cornerY)}
	}
}

// normalised returns a decoder for boxes that are fractions of the tensor's width and height.
func normalised(size image.Point, decode boxDecoder) boxDecoder {
	return func(c *scan.Candidate) {
		scaleBox(c, size)
		decode(c)
	}
}

// maybeNormalised returns a decoder for boxes that are either pixels or fractions. It serves where neither the
// metadata nor the probe run tells which. No real box in pixels is so small and so near the corner that it could be
// taken for fractions.
func maybeNormalised(size image.Point, decode boxDecoder) boxDecoder {
	return func(c *scan.Candidate) {
		if slices.Max(c.Box[:]) < 2 {
			scaleBox(c, size)
		}
		decode(c)
	}
}

func scaleBox(c *scan.Candidate, size image.Point) {
	for i, side := range []int{size.X, size.Y, size.X, size.Y} {
		c.Box[i] *= float32(side)
	}
}
