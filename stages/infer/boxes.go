package infer

import (
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// strideSets are the usual pyramids of the YOLO family.
var strideSets = [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}

func cells(size image.Point, stride int) (across, count int) {
	across = compute.CeilDiv(size.X, stride)
	return across, across * compute.CeilDiv(size.Y, stride)
}

// findStrides returns the pyramid that has so many anchors, or nil.
func findStrides(size image.Point, anchors, perCell int) []int {
	for _, strides := range strideSets {
		total := 0
		for _, stride := range strides {
			_, count := cells(size, stride)
			total += count
		}
		if total*perCell == anchors {
			return strides
		}
	}
	return nil
}

// onGrid decodes a box that is given in strides from its cell's corner, with the logarithms of its sides.
func onGrid(size image.Point, stride int) func(*candidate) {
	across, _ := cells(size, stride)
	return func(c *candidate) {
		cell, s := [2]float32{float32(int(c.anchor) % across), float32(int(c.anchor) / across)}, float32(stride)
		for i := range 2 {
			c.box[i], c.box[2+i] = (c.box[i]+cell[i])*s, float32(math.Exp(float64(c.box[2+i])))*s
		}
		for i := range c.extra {
			c.extra[i] = (c.extra[i] + cell[i%2]) * s
		}
		fromCentre(c)
	}
}

// fromCentre decodes a centre and sides.
func fromCentre(c *candidate) {
	x, y, halfWidth, halfHeight := c.box[0], c.box[1], c.box[2]/2, c.box[3]/2
	c.box = [4]float32{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}

// fromFractions decodes a centre and sides that are shares of the tensor's.
func fromFractions(size image.Point) func(*candidate) {
	return func(c *candidate) {
		scale(c, size)
		fromCentre(c)
	}
}

func scale(c *candidate, size image.Point) {
	for i, side := range []int{size.X, size.Y, size.X, size.Y} {
		c.box[i] *= float32(side)
	}
}

// eitherUnit decodes a box in pixels, or in shares of the tensor's sides, as exports by way of TensorFlow give it.
// Nothing that a model finds is so near the corner and so small.
func eitherUnit(size image.Point, decode func(*candidate)) func(*candidate) {
	return func(c *candidate) {
		if slices.Max(c.box[:]) < 2 {
			scale(c, size)
		}
		decode(c)
	}
}
