package tile

import (
	"github.com/vidinfer/vidinfer/stages/infer"
)

// edgeMargin is how near a box must come to a tile's edge to count as cut, as a fraction of the tile's side. Detectors
// often end a box a few pixels short of the edge.
const edgeMargin = 0.01

// piece is what one view shows of an object, which may be all of it.
type piece struct {
	*infer.Detection
	view int
	// reach is the detection's box, drawn out to a little beyond each seam that cuts it. sight is the view's area, grown
	// by as much. Pieces therefore meet even where tiles do not overlap.
	reach, sight infer.Box
}

// newPiece takes the areas of the detection's view and of the whole picture, whose edges cut nothing.
func newPiece(d *infer.Detection, view int, area, picture infer.Box) piece {
	p := piece{Detection: d, view: view, reach: d.Box, sight: area}
	for side, outward := range [4]float64{-1, -1, 1, 1} {
		if area[side] == picture[side] {
			continue
		}
		axis := side % 2
		margin := edgeMargin * (area[2+axis] - area[axis])
		p.sight[side] += outward * margin
		if outward*(area[side]-d.Box[side]) <= margin {
			p.reach[side] = p.sight[side]
		}
	}
	return p
}

func (p *piece) isCut() bool { return p.reach != p.Box }

// agreement returns the IoU of two pieces within the area that both their views show. Pieces of one object agree there,
// however much of the object lies outside.
func agreement(a, b *piece) float64 {
	common := a.sight.Intersect(b.sight)
	// The bounds of slanted neighbours overlap far more than the neighbours do.
	if a.Corners != nil && b.Corners != nil {
		return polygon(a.Corners).clip(polygonOf(common)).iou(polygon(b.Corners).clip(polygonOf(common)))
	}
	return a.reach.Intersect(common).IoU(b.reach.Intersect(common))
}

func iou(a, b *infer.Detection) float64 {
	if a.Corners != nil && b.Corners != nil {
		return polygon(a.Corners).iou(b.Corners)
	}
	return a.Box.IoU(b.Box)
}

// fractionInside returns how much of one detection lies inside another.
func fractionInside(inner, outer *infer.Detection) float64 {
	if inner.Corners != nil && outer.Corners != nil {
		return polygon(inner.Corners).clip(outer.Corners).area() / polygon(inner.Corners).area()
	}
	return inner.Box.Intersect(outer.Box).Area() / inner.Box.Area()
}

func union(a, b infer.Box) infer.Box {
	return infer.Box{min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])}
}

func contains(outer, inner infer.Box) bool { return outer.Intersect(inner) == inner }
