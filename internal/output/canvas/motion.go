package canvas

import (
	"fmt"
	"math"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Motion draws a trail behind each block that moved, a box around each region, and the camera's motion. The field has
// the given number of columns of blocks. At a cut, Motion draws only the word "cut".
func (c *Canvas) Motion(field []motion.Vector, columns int, block motion.Block, scene motion.Scene) {
	if scene.Cut {
		c.note("cut")
		return
	}
	c.vectors(field, columns, block.Side())
	labels := make([]label, len(scene.Regions))
	for i, region := range scene.Regions {
		area := c.area(infer.BoxOf(region.Box))
		c.box(area, c.strokeFor(area), regionColor)
		velocity := fmt.Sprintf("%+.1f, %+.1f", region.Velocity[0], region.Velocity[1])
		labels[i] = label{subject: area, color: regionColor, captions: captions{velocity, velocity, velocity}}
	}
	// Rounding first keeps a still camera from showing -0.0.
	x, y := jsonline.Round(scene.Shift[0], 1), jsonline.Round(scene.Shift[1], 1)
	c.note(fmt.Sprintf("shift %+.1f, %+.1f  activity %.0f%%", x, y, 100*scene.Activity))
	c.labels(labels)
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
	var trails, heads []segment
	for i, v := range field {
		column, row := i%columns, i/columns
		dx, dy := float64(v.X), float64(v.Y)
		if column%every != 0 || row%every != 0 || math.Hypot(dx, dy) < minLength {
			continue
		}
		x := (float64(column) + 0.5) * float64(blockSide)
		y := (float64(row) + 0.5) * float64(blockSide)
		head := c.at(x, y)
		trails = append(trails, segment{head, c.at(x+dx/unitsPerPixel, y+dy/unitsPerPixel)})
		heads = append(heads, segment{head, head})
	}
	c.lines(trails, 0.25+float64(c.pen()), vectorColor)
	c.lines(heads, 2.5*float64(c.pen()), vectorColor)
}
