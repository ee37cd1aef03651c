package canvas

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/stages/motion"
)

var (
	vectorColor = color.RGBA{80, 255, 120, 255}
	regionColor = color.RGBA{255, 70, 200, 255}
)

// Motion draws a trail behind each block that moved, a box around each region, and the camera's motion. The field has
// the given number of columns of blocks. At a cut, Motion draws only the word "cut".
func (c *Canvas) Motion(field []motion.Vector, columns int, block motion.Block, scene motion.Scene) {
	if scene.Cut {
		c.label(image.Point{}, "cut", white)
		return
	}
	c.vectors(field, columns, block.Side())
	for _, region := range scene.Regions {
		c.box(region.Box, regionColor)
		c.label(region.Box.Min, fmt.Sprintf("%+.1f, %+.1f", region.Velocity[0], region.Velocity[1]), regionColor)
	}
	// Rounding first keeps a still camera from showing -0.0.
	x, y := jsonline.Round(scene.Shift[0], 1), jsonline.Round(scene.Shift[1], 1)
	c.label(image.Point{}, fmt.Sprintf("shift %+.1f, %+.1f  activity %.0f%%", x, y, 100*scene.Activity), white)
}

func (c *Canvas) vectors(field []motion.Vector, columns, blockSide int) {
	const (
		// unitsPerPixel converts vectors, which are in quarter pixels.
		unitsPerPixel = 4
		// minLength, in quarter pixels, hides the vectors that are mostly noise.
		minLength = 3
		// minSpacing, in pixels, thins the fields of small blocks, so that they stay readable.
		minSpacing = 8
	)
	every := max(minSpacing/blockSide, 1)
	for i, v := range field {
		column, row := i%columns, i/columns
		dx, dy := float64(v.X), float64(v.Y)
		if column%every != 0 || row%every != 0 || math.Hypot(dx, dy) < minLength {
			continue
		}
		x := (float64(column) + 0.5) * float64(blockSide)
		y := (float64(row) + 0.5) * float64(blockSide)
		c.line(x, y, x+dx/unitsPerPixel, y+dy/unitsPerPixel, c.pen(), vectorColor)
		c.dot(x, y, 2*c.pen(), vectorColor)
	}
}
