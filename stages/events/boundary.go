package events

import (
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/shape"
)

// side is where a position lies with respect to a boundary.
type side int8

const (
	// unknown is the side of a track that has only been seen on a line.
	unknown side = iota
	// near is outside a zone, or before a line. far is inside the zone, or where a forward crossing of the line leads.
	near
	far
)

// boundary is a line or a zone's outline, which parts the picture into two sides.
type boundary interface {
	sideOf(shape.Point) side
	// distance is how far a position is from the boundary, on either side.
	distance(shape.Point) float64
	// spans reports whether a change of side at that point passes through the boundary, and not around it.
	spans(shape.Point) bool
	// maxMargin bounds the margin by which a track must reach a side, so that a narrow zone can be entered.
	maxMargin(side) float64
}

// lineBoundary is a line's whole extension, so that a track which walks around an end changes its side too.
type lineBoundary struct{ segment shape.Segment }

func (l lineBoundary) sideOf(p shape.Point) side {
	if l.segment.Turn(p) < 0 {
		return far
	}
	return near
}

func (l lineBoundary) distance(p shape.Point) float64 {
	return math.Abs(l.segment.Turn(p)) / l.segment.Length()
}

func (l lineBoundary) spans(p shape.Point) bool {
	along := l.segment.Along(p)
	return along >= 0 && along <= 1
}

func (lineBoundary) maxMargin(side) float64 { return math.Inf(1) }

type zoneBoundary struct {
	corners []shape.Point
	// low and high are the corners of the zone's bounds.
	low, high shape.Point
	// edges leaves out the sides along the picture's border. Boxes are clipped there, so an object that is close to the
	// camera stands on the border, and is yet well inside the zone.
	edges []shape.Segment
	// depth is about half the greatest distance from the outline that a position inside can have.
	depth float64
}

func newZoneBoundary(zone Zone, size image.Point) *zoneBoundary {
	z := &zoneBoundary{corners: shape.Corners(zone.Corners), low: zone.Corners[0], high: zone.Corners[0]}
	perimeter := 0.0
	for edge := range shape.Edges(z.corners) {
		for axis, coordinate := range edge.From {
			z.low[axis], z.high[axis] = min(z.low[axis], coordinate), max(z.high[axis], coordinate)
		}
		perimeter += edge.Length()
		z.edges = append(z.edges, edge)
	}
	z.edges = slices.DeleteFunc(z.edges, func(edge shape.Segment) bool { return isOnBorder(edge, size) })
	z.depth = shape.Area(z.corners) / perimeter / 2
	return z
}

func isOnBorder(edge shape.Segment, size image.Point) bool {
	for axis, length := range [2]int{size.X, size.Y} {
		from, to := edge.From[axis], edge.To[axis]
		if max(from, to) < borderWidth || min(from, to) > float64(length)-borderWidth {
			return true
		}
	}
	return false
}

func (z *zoneBoundary) sideOf(p shape.Point) side {
	isInBounds := p[0] >= z.low[0] && p[0] <= z.high[0] && p[1] >= z.low[1] && p[1] <= z.high[1]
	if isInBounds && shape.Contains(z.corners, p) {
		return far
	}
	return near
}

func (z *zoneBoundary) distance(p shape.Point) float64 {
	nearest := math.Inf(1)
	for _, edge := range z.edges {
		nearest = min(nearest, edge.Distance(p))
	}
	return nearest
}

func (*zoneBoundary) spans(shape.Point) bool { return true }

func (z *zoneBoundary) maxMargin(to side) float64 {
	if to == far {
		return z.depth
	}
	return math.Inf(1)
}
