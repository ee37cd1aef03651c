package head

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// pyramids lists the strides of the feature pyramids that the YOLO family uses.
var pyramids = [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}

// gridOf returns the number of cells across and down one level of a pyramid.
func gridOf(size image.Point, stride int) image.Point {
	return image.Pt(compute.CeilDiv(size.X, stride), compute.CeilDiv(size.Y, stride))
}

func cellCount(size image.Point, stride int) int {
	grid := gridOf(size, stride)
	return grid.X * grid.Y
}

// findPyramid returns the strides of the pyramid that has the given number of anchors, or nil.
func findPyramid(size image.Point, anchors, anchorsPerCell int) []int {
	for _, strides := range pyramids {
		cells := 0
		for _, stride := range strides {
			cells += cellCount(size, stride)
		}
		if cells*anchorsPerCell == anchors {
			return strides
		}
	}
	return nil
}
