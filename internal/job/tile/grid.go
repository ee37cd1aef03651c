// Package tile cuts a picture into overlapping tiles, in which a detector can see small objects, and merges what the
// detector finds in them.
package tile

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

// DefaultOverlap is the fraction of a tile's side that it shares with each neighbour, by default. An object of up to
// half a tile's side is then whole in some tile.
const DefaultOverlap = 0.5

const (
	minSide    = 32
	maxOverlap = 0.75
	// maxTiles bounds the tiles of one picture. Tiles of the default size grow until there are at most maxDefaultTiles.
	maxTiles, maxDefaultTiles = 1024, 256

	// usualSide is the longer side of the pictures that most detectors are trained on. A model with a smaller input has
	// learnt from such pictures, shrunk. Its default tiles are therefore shrunk too, by up to maxShrink.
	usualSide, maxShrink = 640, 2
)

// Grid says how pictures are cut.
type Grid struct {
	// Size is a tile's width and height, in square pixels. The zero value suits ModelSize and the picture.
	Size image.Point
	// Overlap is the minimum fraction of a tile's side that it shares with each neighbour. nil means DefaultOverlap.
	Overlap *float64
	// ModelSize is the size of the model's input. It is zero for a model that takes any size.
	ModelSize image.Point
}

// NewGrid returns the grid for a model that takes tensors of a spec.
func NewGrid(size image.Point, overlap *float64, model convert.Spec) *Grid {
	return &Grid{Size: size, Overlap: overlap, ModelSize: image.Pt(model.Width, model.Height)}
}

// Validate reports the first thing that is wrong with the grid, whatever the picture.
func (g Grid) Validate() error {
	if g.Size != (image.Point{}) && min(g.Size.X, g.Size.Y) < minSide {
		return fmt.Errorf("tiles of %dx%d: want sides of %d pixels or more", g.Size.X, g.Size.Y, minSide)
	}
	if overlap := g.overlap(); !(overlap >= 0 && overlap <= maxOverlap) {
		return fmt.Errorf("tile overlap %g: want a fraction of the tile's side, from 0 to %g", overlap, maxOverlap)
	}
	return nil
}

func (g Grid) overlap() float64 {
	if g.Overlap == nil {
		return DefaultOverlap
	}
	return *g.Overlap
}

// Cut returns the tiles of a frame's region, row by row. They have one size, and cover the region. There are none if
// the region is no larger than a tile.
func (g Grid) Cut(frame *interop.Frame) ([]image.Rectangle, error) {
	region := frame.Region()
	columns, rows := g.axes(frame, cmp.Or(g.Size, g.defaultSize(frame)))
	count := columns.count * rows.count
	if count > maxTiles {
		return nil, fmt.Errorf("a picture of %dx%d makes %d tiles of %dx%d, and the limit is %d: "+
			"give larger tiles or less overlap", region.Dx(), region.Dy(), count, columns.side, rows.side, maxTiles)
	}
	if count == 1 {
		return nil, nil
	}
	tiles := make([]image.Rectangle, 0, count)
	for row := range rows.count {
		for column := range columns.count {
			corner := region.Min.Add(image.Pt(columns.start(column), rows.start(row)))
			tiles = append(tiles, image.Rectangle{Min: corner, Max: corner.Add(image.Pt(columns.side, rows.side))})
		}
	}
	return tiles, nil
}

// Runs returns the number of pictures that the model sees of a frame: the tiles, and the whole region.
func (g Grid) Runs(frame *interop.Frame) int {
	tiles, _ := g.Cut(frame)
	return len(tiles) + 1
}

// defaultSize has the shape of the model's input, so that none of the input is padding.
func (g Grid) defaultSize(frame *interop.Frame) image.Point {
	const growth = 1.1
	model := cmp.Or(g.ModelSize, image.Pt(usualSide, usualSide))
	scale := min(max(usualSide/float64(max(model.X, model.Y)), 1), maxShrink)
	for {
		size := image.Pt(round(float64(model.X)*scale), round(float64(model.Y)*scale))
		if columns, rows := g.axes(frame, size); columns.count*rows.count <= maxDefaultTiles {
			return size
		}
		scale *= growth
	}
}

// axes lays tiles of a size in square pixels over a frame's region, whose pixels may not be square.
func (g Grid) axes(frame *interop.Frame, size image.Point) (columns, rows axis) {
	width, height := float64(size.X), float64(size.Y)
	if aspect := cmp.Or(frame.PixelAspect, 1); frame.Orientation.Transpose {
		height /= aspect
	} else {
		width /= aspect
	}
	region := frame.Region()
	return newAxis(region.Dx(), width, g.overlap()), newAxis(region.Dy(), height, g.overlap())
}

// axis is some tiles of one side, spread evenly over a length.
type axis struct{ length, side, count int }

func newAxis(length int, side, overlap float64) axis {
	a := axis{length: length, side: max(round(min(side, float64(length))), 1)}
	maxStep := max(int(float64(a.side)*(1-overlap)), 1)
	a.count = 1 + (length-a.side+maxStep-1)/maxStep
	return a
}

func (a axis) start(index int) int { return index * (a.length - a.side) / max(a.count-1, 1) }

func round(x float64) int { return int(math.Round(x)) }
