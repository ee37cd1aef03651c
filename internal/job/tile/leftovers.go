package tile

import (
	"cmp"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
	"github.com/vidinfer/vidinfer/stages/infer"
)

const (
	// minInside is how much of a fragment must lie inside an object to be a part of it.
	minInside = 0.7
	// Two objects of one class with an IoU of minDoubleIoU are one, unless a view has both with an IoU of minPairIoU.
	// The model itself then holds that two things are so close.
	minDoubleIoU, minPairIoU = 0.6, 0.5
)

// withoutLeftovers returns the objects' detections, best first. It drops what grouping leaves over where a view has two
// boxes of one thing, or a piece that agrees with no other: the parts and the doubles of other objects.
func withoutLeftovers(objects []object) []infer.Detection {
	// Each object is compared with the larger ones that were kept, so that two objects cannot remove each other.
	slices.SortStableFunc(objects, func(a, b object) int { return cmp.Compare(b.Box.Area(), a.Box.Area()) })
	var (
		kept  []*object
		boxes boxgrid.Grid
	)
	for i := range objects {
		o := &objects[i]
		larger := slices.Sorted(boxes.Overlapping(o.Box))
		if o.pieces.isFragment() && slices.ContainsFunc(larger, func(k int) bool { return o.isPartOf(kept[k]) }) {
			continue
		}
		if at := slices.IndexFunc(larger, func(k int) bool { return o.isDoubleOf(kept[k]) }); at >= 0 {
			if o.Score > kept[larger[at]].Score {
				kept[larger[at]] = o
			}
			continue
		}
		kept = append(kept, o)
		boxes.Add(o.Box)
	}
	detections := make([]infer.Detection, len(kept))
	for i, o := range kept {
		detections[i] = o.Detection
	}
	slices.SortStableFunc(detections, func(a, b infer.Detection) int { return cmp.Compare(b.Score, a.Score) })
	return detections
}

// isPartOf is asked of a fragment.
func (o *object) isPartOf(larger *object) bool {
	if fractionInside(&o.Detection, &larger.Detection) < minInside {
		return false
	}
	if o.Index == larger.Index {
		return true
	}
	// A part may look like something else, as the top of a bottle looks like a vase. It then fills what its view shows
	// of the object, which a passenger in a bus does not.
	return larger.Score > o.Score && slices.ContainsFunc(o.pieces, func(p *piece) bool {
		sameView := &piece{Detection: &larger.Detection, reach: larger.Box, sight: p.sight}
		return !contains(p.sight, larger.Box) && agreement(p, sameView) >= minAgreement
	})
}

func (o *object) isDoubleOf(other *object) bool {
	if o.Index != other.Index || iou(&o.Detection, &other.Detection) < minDoubleIoU {
		return false
	}
	return !slices.ContainsFunc(o.pieces, func(a *piece) bool {
		return slices.ContainsFunc(other.pieces, func(b *piece) bool {
			return a.view == b.view && iou(a.Detection, b.Detection) >= minPairIoU
		})
	})
}
