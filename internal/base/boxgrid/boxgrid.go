// Package boxgrid finds the boxes that overlap a box, without looking at all the others.
package boxgrid

import (
	"iter"
	"math"
	"slices"
)

// Box is x1, y1, x2, y2.
type Box = [4]float64

const (
	// Up to maxUnindexed boxes are quicker to look through than to index.
	maxUnindexed = 64
	// Coordinates beyond maxCoordinate, such as infinities, count as maxCoordinate when cells are chosen.
	maxCoordinate = 1 << 28
)

// Grid is an index of boxes of any sizes. The zero value is an empty grid. Searches may run at once, but not during an
// Add.
//
// It is a stack of grids, whose cells are powers of two in size. A box is filed under the cell that holds its top left
// corner, in the finest grid whose cells are larger than the box.
type Grid struct {
	boxes  []Box
	levels []level
}

// level is one grid of the stack.
type level struct {
	side float64
	// members lists the level's boxes, and cells lists them by column and row.
	members []int
	cells   map[[2]int32][]int
}

// Len returns the number of boxes that have been added.
func (g *Grid) Len() int { return len(g.boxes) }

// Add adds a box. Its index is the number of boxes that were added before it.
func (g *Grid) Add(box Box) {
	g.boxes = append(g.boxes, box)
	switch count := len(g.boxes); {
	case count == maxUnindexed+1:
		for index := range g.boxes {
			g.file(index)
		}
	case count > maxUnindexed:
		g.file(count - 1)
	}
}

func (g *Grid) file(index int) {
	box := g.boxes[index]
	if isEmpty(box) {
		return
	}
	box = clamped(box)
	_, exponent := math.Frexp(max(box[2]-box[0], box[3]-box[1], 1))
	side := math.Ldexp(1, exponent)
	at := slices.IndexFunc(g.levels, func(l level) bool { return l.side == side })
	if at < 0 {
		at = len(g.levels)
		g.levels = append(g.levels, level{side: side, cells: map[[2]int32][]int{}})
	}
	l := &g.levels[at]
	cell := l.cellOf(box[0], box[1])
	l.members = append(l.members, index)
	l.cells[cell] = append(l.cells[cell], index)
}

func (l *level) cellOf(x, y float64) [2]int32 {
	return [2]int32{int32(math.Floor(x / l.side)), int32(math.Floor(y / l.side))}
}

// Overlapping yields the index of each box that shares some area with the given box, once, and in no set order. A box
// that is empty or has NaN overlaps nothing.
func (g *Grid) Overlapping(box Box) iter.Seq[int] {
	return func(yield func(int) bool) {
		if isEmpty(box) {
			return
		}
		visit := func(index int) bool { return !overlap(box, g.boxes[index]) || yield(index) }
		if len(g.boxes) <= maxUnindexed {
			for index := range g.boxes {
				if !visit(index) {
					return
				}
			}
			return
		}
		for i := range g.levels {
			if !g.levels[i].search(clamped(box), visit) {
				return
			}
		}
	}
}

// search visits the level's boxes that may overlap a box. It stops, and returns false, when visit returns false.
func (l *level) search(box Box, visit func(index int) bool) bool {
	visitAll := func(indices []int) bool {
		for _, index := range indices {
			if !visit(index) {
				return false
			}
		}
		return true
	}
	first, last := l.cellOf(box[0]-l.side, box[1]-l.side), l.cellOf(box[2], box[3])
	if cells := int64(last[0]-first[0]+1) * int64(last[1]-first[1]+1); cells > int64(len(l.members)) {
		return visitAll(l.members)
	}
	for row := first[1]; row <= last[1]; row++ {
		for column := first[0]; column <= last[0]; column++ {
			if !visitAll(l.cells[[2]int32{column, row}]) {
				return false
			}
		}
	}
	return true
}

// isEmpty is also true of a box with NaN.
func isEmpty(box Box) bool {
	hasArea := box[0] < box[2] && box[1] < box[3]
	return !hasArea
}

// overlap reports whether a box that is not empty shares some area with another box.
func overlap(box, other Box) bool {
	return box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3] && !isEmpty(other)
}

func clamped(box Box) Box {
	for i, coordinate := range box {
		box[i] = min(max(coordinate, -maxCoordinate), maxCoordinate)
	}
	return box
}
