package shape

import (
	"iter"
	"math"
	"slices"
)

// Segment is a straight line between two points.
type Segment struct{ From, To Point }

// Turn is twice the signed area of the triangle that the segment makes with a point. Its sign is the point's side.
func (s Segment) Turn(p Point) float64 {
	return (s.To[0]-s.From[0])*(p[1]-s.From[1]) - (s.To[1]-s.From[1])*(p[0]-s.From[0])
}

// Length is in pixels.
func (s Segment) Length() float64 { return math.Hypot(s.To[0]-s.From[0], s.To[1]-s.From[1]) }

// At returns the point at a fraction of the way along the segment.
func (s Segment) At(fraction float64) Point {
	return Point{s.From[0] + fraction*(s.To[0]-s.From[0]), s.From[1] + fraction*(s.To[1]-s.From[1])}
}

// Along projects a point onto the segment's line, on which From is at 0 and To is at 1.
func (s Segment) Along(p Point) float64 {
	dx, dy := s.To[0]-s.From[0], s.To[1]-s.From[1]
	return ((p[0]-s.From[0])*dx + (p[1]-s.From[1])*dy) / (dx*dx + dy*dy)
}

// Distance is from a point to the nearest point of the segment.
func (s Segment) Distance(p Point) float64 {
	return Segment{p, s.At(min(max(s.Along(p), 0), 1))}.Length()
}

// Meets reports whether two segments share a point.
func (s Segment) Meets(other Segment) bool {
	for axis := range 2 {
		isApart := max(s.From[axis], s.To[axis]) < min(other.From[axis], other.To[axis]) ||
			min(s.From[axis], s.To[axis]) > max(other.From[axis], other.To[axis])
		if isApart {
			return false
		}
	}
	return s.Turn(other.From)*s.Turn(other.To) <= 0 && other.Turn(s.From)*other.Turn(s.To) <= 0
}

// Corners returns a polygon's points without the repeats that drawing tools leave: a double click, or the first point
// again at the end.
func Corners(points []Point) []Point {
	corners := slices.Compact(slices.Clone(points))
	if last := len(corners) - 1; last > 0 && corners[0] == corners[last] {
		return corners[:last]
	}
	return corners
}

// Edges yields a polygon's sides.
func Edges(corners []Point) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		for i := range corners {
			if !yield(edge(corners, i)) {
				return
			}
		}
	}
}

func edge(corners []Point, i int) Segment { return Segment{corners[i], corners[(i+1)%len(corners)]} }

// Area is that of a polygon which does not cross itself.
func Area(corners []Point) float64 {
	twice := 0.0
	for side := range Edges(corners) {
		twice += side.Turn(corners[0])
	}
	return math.Abs(twice) / 2
}

// Contains reports whether a point is inside a polygon, by the even-odd rule.
func Contains(corners []Point, p Point) (isInside bool) {
	from := corners[len(corners)-1]
	for _, to := range corners {
		if (from[1] > p[1]) != (to[1] > p[1]) && p[0] < from[0]+(p[1]-from[1])/(to[1]-from[1])*(to[0]-from[0]) {
			isInside = !isInside
		}
		from = to
	}
	return isInside
}

// isFlat reports whether all the corners lie on one line.
func isFlat(corners []Point) bool {
	const rounding = 1e-6
	isOffLine := func(p Point) bool { return math.Abs(edge(corners, 0).Turn(p)) > rounding }
	return !slices.ContainsFunc(corners, isOffLine)
}

// crossesItself reports whether any two sides meet, other than neighbours.
func crossesItself(corners []Point) bool {
	for i := range corners {
		for j := i + 2; j < len(corners); j++ {
			areNeighbours := i == 0 && j == len(corners)-1
			if !areNeighbours && edge(corners, i).Meets(edge(corners, j)) {
				return true
			}
		}
	}
	return false
}
