package track

import (
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

const (
	// A moving region is measured against tileScale of a tile's sides, and not against the picture. Tiles are there
	// for objects that are small even in a tile.
	tileScale = 0.5
	// regionMargin is added around a moving region, in pixels, since the flat parts of an object show no motion.
	regionMargin = 16
	// maxStillChange is the change of the whole picture, such as a pan, up to which a tile counts as still.
	maxStillChange = 0.02
)

// tileMotion is what has happened in a tile since the model last saw it.
type tileMotion struct {
	// change adds up the travel of the tile's moving regions. The gate opens when it reaches 1.
	change   float64
	hasMoved bool
}

// DueTiles is [Gate.Due] for a picture that is cut into tiles. It returns nil if the model need not see the frame.
// Otherwise it says which tiles the model must see, which are all those in which anything has moved since it last saw
// them. Every tile is due in a new shot, at MaxAge, after the camera has moved, and when the tiles change. After
// [Gate.Found], the tiles that touch a box are due with any others, so that all of a due frame's results are fresh.
func (g *Gate) DueTiles(frame *interop.Frame, flow *Flow, tiles []image.Rectangle) []bool {
	isNewGrid := !slices.Equal(tiles, g.tiles)
	if isNewGrid {
		g.tiles = slices.Clone(tiles)
		g.tileMotions = make([]tileMotion, len(tiles))
	}
	scale := frame.Region().Size()
	if len(tiles) > 0 {
		scale = scaleOf(tiles[0])
	}
	isAnyDue := g.watch(frame, flow, scale)
	if flow != nil {
		g.change += g.pictureChange(flow.Scene, frame.Region())
		for i, tile := range tiles {
			g.tileMotions[i].add(flow.Scene.Regions, tile, frame.Region())
		}
	}
	if !g.hasBoxes {
		isAnyDue = slices.ContainsFunc(g.tileMotions, func(m tileMotion) bool { return m.change >= 1 })
	}
	areAllDue := isNewGrid || g.isPictureDue(frame, flow) || isAnyDue && g.change > maxStillChange
	if !isAnyDue && !areAllDue {
		return nil
	}
	if areAllDue {
		g.restart(frame)
	}
	due := make([]bool, len(tiles))
	for i, m := range g.tileMotions {
		due[i] = areAllDue || m.hasMoved || g.hasObjectIn(tiles[i]) || g.stirs.hasStirredIn(flow, tiles[i])
	}
	clear(g.tileMotions)
	return due
}

func (g *Gate) hasObjectIn(tile image.Rectangle) bool {
	return slices.ContainsFunc(g.objects, func(o object) bool { return o.box.Rectangle().Overlaps(tile) })
}

func scaleOf(tile image.Rectangle) image.Point {
	return image.Pt(int(tileScale*float64(tile.Dx())), int(tileScale*float64(tile.Dy())))
}

// add takes the moving regions of one frame.
func (m *tileMotion) add(regions []motion.Region, tile, picture image.Rectangle) {
	scale := scaleOf(tile)
	var largest float64
	for _, region := range regions {
		if region.Box.Inset(-regionMargin).Overlaps(tile) {
			m.hasMoved = true
			largest = max(largest, regionTravel(region, picture, scale))
		}
	}
	m.change += largest
}
