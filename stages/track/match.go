package track

import (
	"cmp"
	"image"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// A link's worth is the log of the odds that the detection continues the track, and is not something new.
const (
	// baseWorth is the prior of that worth, and vectorWorth is added if all the block vectors agree with the link.
	baseWorth, vectorWorth = 3.0, 6.0
	// The other terms are taken off for a detection of another class, a weak detection and an unconfirmed track.
	otherClassCost, weakCost, unconfirmedCost = 3.0, 1.5, 1.0
	// lostCost is taken off for a track that the previous frame missed, and leftCost too if it has left the picture.
	lostCost, leftCost = 0.5, 3.0
	// Vectors count half where the prediction's standard deviation is sharpPrediction of the object's size.
	sharpPrediction = 0.2
	// A vector agrees with a link if they differ by no more than vectorTolerance of the object's size.
	vectorTolerance = 0.2

	// Boxes that overlap by sureIoU may always be linked. Where there is reason for doubt, boxes must overlap by
	// doubtfulIoU.
	sureIoU, doubtfulIoU = 0.3, 0.4
)

const (
	// A track is looked for within searchDeviations of its predicted box, but no further than maxSearch times its size.
	// Its maxLinks best links are kept. These bounds keep the cost of a crowd linear.
	searchDeviations, maxSearch, maxLinks = 3, 3, 8
	// maxWeakGap is how long a track may have been lost, and still be continued by a weak detection.
	maxWeakGap = time.Second
)

// candidate is a detection of the current frame.
type candidate struct {
	*infer.Detection
	isWeak bool
	// steps samples the motion of the box's blocks, and origin is where their median puts the box in the previous
	// picture. Both are zero without a flow.
	steps  []complex128
	origin infer.Box
}

func (c *candidate) readVectors(m pictureMotion) {
	c.steps = m.steps(c.Box)
	step := medianPoint(c.steps)
	c.origin = infer.Box{c.Box[0] - step[0], c.Box[1] - step[1], c.Box[2] - step[0], c.Box[3] - step[1]}
}

// agreement returns the fraction of the box's blocks that came from the same part of a box of the previous picture.
func (c *candidate) agreement(previous infer.Box) float64 {
	travel, limit := centreOf(c.Box)-centreOf(previous), square(vectorTolerance)*c.Box.Area()
	agreeing := 0
	for _, step := range c.steps {
		if squareLength(step-travel) <= limit {
			agreeing++
		}
	}
	return float64(agreeing) / float64(len(c.steps))
}

// matcher weighs the links of one frame.
type matcher struct {
	now    time.Duration
	region image.Rectangle
	// isDoubtful is set if the frame may show other objects than the previous frame did.
	isDoubtful bool
}

// findLinks returns the possible matches of tracks, as rows, with candidates, as columns. It looks only at the
// candidates that are near a track's predicted box, or that came from its last box.
func (m matcher) findLinks(tracks []*track, candidates []candidate) (links []link) {
	if len(tracks) == 0 {
		return nil
	}
	var boxes, origins boxgrid.Grid
	for _, c := range candidates {
		boxes.Add(c.Box)
		origins.Add(c.origin)
	}
	var columns []int
	for row, k := range tracks {
		columns = slices.AppendSeq(columns[:0], boxes.Overlapping(k.searchArea()))
		columns = slices.AppendSeq(columns, origins.Overlapping(k.lastBox))
		slices.Sort(columns) // the order of the links breaks ties
		first := len(links)
		for _, column := range slices.Compact(columns) {
			if worth := m.worth(k, &candidates[column]); worth > 0 {
				links = append(links, link{row, column, worth})
			}
		}
		slices.SortStableFunc(links[first:], func(a, b link) int { return cmp.Compare(b.worth, a.worth) })
		links = links[:min(len(links), first+maxLinks)]
	}
	return links
}

func (k *track) searchArea() infer.Box {
	return k.box(min(searchDeviations*math.Sqrt(k.spread()), maxSearch*math.Sqrt(k.area())))
}

// hasLeft reports whether a track was lost on its way out of the picture. What appears there next is probably new.
func (m matcher) hasLeft(k *track) bool {
	if !k.isLost || m.region.Empty() {
		return false
	}
	box := k.box(0)
	return box.Intersect(infer.BoxOf(m.region)).Area() < box.Area()/2
}

// worth is above 0 for a candidate that may continue the track.
func (m matcher) worth(k *track, c *candidate) float64 {
	worth := baseWorth - k.surprise(c.Box) + math.Log(max(c.Score, LowScore))
	overlap := k.box(0).IoU(c.Box)
	switch {
	case k.isLost:
		worth -= lostCost
	case c.steps != nil:
		// Vectors add little to a prediction that is already sharp, and would then only outbid the lost tracks.
		doubt := k.centreVariance / (k.centreVariance + square(sharpPrediction)*k.area())
		worth += vectorWorth * doubt * c.agreement(k.lastBox)
		overlap = max(overlap, c.origin.IoU(k.lastBox))
	}
	hasLeft := m.hasLeft(k)
	if hasLeft {
		worth -= leftCost
	}
	if k.number == 0 {
		worth -= unconfirmedCost
	}
	isOtherClass := c.Index != k.class.Index
	if isOtherClass {
		worth -= otherClassCost
	}
	if c.isWeak {
		if k.isLost && m.now-k.lastSeen > maxWeakGap {
			return 0
		}
		worth -= weakCost
	}
	switch {
	case (m.isDoubtful || isOtherClass || c.isWeak) && overlap < doubtfulIoU:
		return 0
	case overlap >= sureIoU && !hasLeft && !isOtherClass:
		return max(worth, overlap)
	}
	return worth
}
