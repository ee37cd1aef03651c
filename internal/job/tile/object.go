package tile

import (
	"cmp"
	"slices"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// A piece stands for its object only if its view shows at least minShown of the bounds of all the object's pieces. A
// box that ends well short of a seam may still be only a part.
const minShown = 0.75

// object is one thing in the picture, and the pieces that it was made from.
type object struct {
	infer.Detection
	pieces pieceGroup
}

func newObject(pieces pieceGroup, picture infer.Box) object {
	return object{pieces.detection(picture), pieces}
}

// pieceGroup is the pieces that several views show of one thing.
type pieceGroup []*piece

func (g pieceGroup) sharesView(other pieceGroup) bool {
	return slices.ContainsFunc(g, func(a *piece) bool {
		return slices.ContainsFunc(other, func(b *piece) bool { return a.view == b.view })
	})
}

func (g pieceGroup) bounds() infer.Box {
	bounds := g[0].Box
	for _, p := range g {
		bounds = union(bounds, p.Box)
	}
	return bounds
}

// isFragment reports whether seams cut all the pieces, and still cut the object that they make together.
func (g pieceGroup) isFragment() bool {
	bounds := g.bounds()
	return !slices.ContainsFunc(g, func(p *piece) bool { return !p.isCut() }) &&
		slices.ContainsFunc(g, func(p *piece) bool { return !contains(bounds, p.reach) })
}

// detection returns the best piece that shows all of the object, or else joins the pieces. Its score is the best of
// any piece.
func (g pieceGroup) detection(picture infer.Box) infer.Detection {
	byScore := func(a, b *piece) int { return cmp.Compare(a.Score, b.Score) }
	bounds := g.bounds()
	complete := slices.DeleteFunc(slices.Clone(g), func(p *piece) bool {
		return p.isCut() || bounds.Intersect(p.sight).Area() < minShown*bounds.Area()
	})
	if len(complete) > 1 { // a tile shows more detail
		complete = slices.DeleteFunc(complete, func(p *piece) bool { return p.view == wholeView })
	}
	var d infer.Detection
	if len(complete) > 0 {
		d = *slices.MaxFunc(complete, byScore).Detection
	} else {
		d = g.joined(picture)
	}
	d.Score = slices.MaxFunc(g, byScore).Score
	return d
}

// joined puts an object together from its pieces. Each key point comes from the piece that is surest of it. The largest
// piece gives what cannot be joined: a rotated box's angle, and a face's landmarks.
func (g pieceGroup) joined(picture infer.Box) infer.Detection {
	largest := slices.MaxFunc(g, func(a, b *piece) int { return cmp.Compare(a.Box.Area(), b.Box.Area()) })
	d := *largest.Detection
	d.Keypoints = slices.Clone(d.Keypoints)
	for _, p := range g {
		if p == largest {
			continue
		}
		d.Box = union(d.Box, p.Box)
		d.Mask = d.Mask.Union(p.Mask)
		for i, point := range p.Keypoints {
			if point[2] > d.Keypoints[i][2] {
				d.Keypoints[i] = point
			}
		}
		if d.Corners != nil {
			d.Corners = polygon(d.Corners).grownAround(p.Corners)
			d.Box = polygon(d.Corners).bounds().Intersect(picture)
		}
	}
	return d
}
