package tile

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
	"github.com/vidinfer/vidinfer/stages/infer"
)

const (
	// minAgreement is the IoU from which pieces in two views are one object.
	minAgreement = 0.4
	// The whole picture's boxes of small objects are coarse, so an IoU of minCoarseIoU with a tile's box is enough.
	minCoarseIoU = 0.25
	// cutPenalty lowers a match's rank for each piece that is cut. Slivers of neighbours may agree by chance.
	cutPenalty = 0.1
)

// View is an area of a picture, with what a detector found there. The detections are in the picture's pixels.
type View struct {
	Area       image.Rectangle
	Detections []infer.Detection
}

// Merge returns each object of the views once, best first. The objects that reach the threshold are what they would be
// if the views had no weaker detections. The results may share memory with the views.
func Merge(whole View, tiles []View, threshold float64) (reported, weak []infer.Detection) {
	isWeak := func(d infer.Detection) bool { return d.Score < threshold }
	isReported := func(d infer.Detection) bool { return !isWeak(d) }
	if len(tiles) == 0 {
		reported = slices.DeleteFunc(slices.Clone(whole.Detections), isWeak)
		return reported, slices.DeleteFunc(slices.Clone(whole.Detections), isReported)
	}
	views := append([]View{whole}, tiles...)
	reported = mergeFrom(views, threshold)
	if slices.ContainsFunc(views, func(v View) bool { return slices.ContainsFunc(v.Detections, isWeak) }) {
		weak = slices.DeleteFunc(mergeFrom(views, math.Inf(-1)), isReported)
	}
	return reported, weak
}

// wholeView is the index of the whole picture among the views.
const wholeView = 0

// mergeFrom merges the detections that reach a score.
func mergeFrom(views []View, minScore float64) []infer.Detection {
	picture := infer.BoxOf(views[wholeView].Area)
	var pieces []piece
	for index, view := range views {
		for i := range view.Detections {
			if d := &view.Detections[i]; d.Score >= minScore {
				pieces = append(pieces, newPiece(d, index, infer.BoxOf(view.Area), picture))
			}
		}
	}
	var objects []object
	for _, members := range group(pieces) {
		objects = append(objects, newObject(members, picture))
	}
	return withoutLeftovers(objects)
}

// match is two pieces that may be one object, by their indices.
type match struct {
	first, second int
	rank          float64
}

// findMatches returns the pairs of pieces of one class that agree, best first.
func findMatches(pieces []piece) (matches []match) {
	var earlier boxgrid.Grid
	for second := range pieces {
		b := &pieces[second]
		for first := range earlier.Overlapping(b.reach) {
			if rank, isMatch := rankOf(&pieces[first], b); isMatch {
				matches = append(matches, match{first, second, rank})
			}
		}
		earlier.Add(b.reach)
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.rank, a.rank), a.first-b.first, a.second-b.second)
	})
	return matches
}

// rankOf says whether two pieces may be one object, and how sure that is. b is not from an earlier view than a.
func rankOf(a, b *piece) (rank float64, isMatch bool) {
	if a.view == b.view || a.Index != b.Index {
		return 0, false
	}
	rank = agreement(a, b)
	isMatch = rank >= minAgreement || a.view == wholeView && iou(a.Detection, b.Detection) >= minCoarseIoU
	for _, p := range []*piece{a, b} {
		if p.isCut() {
			rank -= cutPenalty
		}
	}
	return rank, isMatch
}

// group joins pieces into objects, the best matches first. An object takes at most one piece from each view, so
// neighbours that any view tells apart stay apart.
func group(pieces []piece) []pieceGroup {
	groups := make([]pieceGroup, len(pieces))
	// owners has the index of each piece's group.
	owners := make(map[*piece]int, len(pieces))
	for i := range pieces {
		groups[i] = pieceGroup{&pieces[i]}
		owners[&pieces[i]] = i
	}
	for _, m := range findMatches(pieces) {
		into, from := owners[&pieces[m.first]], owners[&pieces[m.second]]
		if into == from || groups[into].sharesView(groups[from]) {
			continue
		}
		for _, p := range groups[from] {
			owners[p] = into
		}
		groups[into] = append(groups[into], groups[from]...)
		groups[from] = nil
	}
	return slices.DeleteFunc(groups, func(g pieceGroup) bool { return g == nil })
}
