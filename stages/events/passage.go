package events

import (
	"image"
	"math"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/shape"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

const (
	// A track has changed sides once it is a margin beyond the boundary. The margin is marginPerSide of the side of a
	// square with the box's area, since a box jitters in proportion to its size.
	marginPerSide, minMargin = 0.12, 2.0
	// A track that stays beyond the boundary for settlingTime needs only settledShare of the margin, in settlingSightings
	// in a row.
	settlingTime, settledShare, settlingSightings = 2 * time.Second, 1.0 / 3, 10
	// A single sighting beyond the margin may be one bad box. It counts only if it stands for at least trustedStep.
	trustedStep = 150 * time.Millisecond
	// borderWidth keeps positions off the picture's border, and so inside shapes that are drawn to its last pixel.
	borderWidth = 1.5
)

// sighting is a track in one frame.
type sighting struct {
	stamp    interop.Stamp
	box      infer.Box
	position shape.Point
}

func newSighting(stamp interop.Stamp, box infer.Box, size image.Point) *sighting {
	within := func(coordinate float64, length int) float64 {
		return min(max(coordinate, borderWidth), float64(length)-borderWidth)
	}
	return &sighting{stamp, box, shape.Point{within((box[0]+box[2])/2, size.X), within(box[3], size.Y)}}
}

func (s *sighting) margin() float64 { return max(marginPerSide*math.Sqrt(s.box.Area()), minMargin) }

// passage follows one track past one boundary, with hysteresis.
type passage struct {
	// side changes only when a crossing is confirmed.
	side side
	// crossing is set while the track is on the other side, and may yet turn out to have jittered.
	crossing *crossing
	// hasWavered is set if the track has turned back from a crossing, and has been within the margin since.
	hasWavered bool
	// enteredAt is the time of the event that put the track in a zone.
	enteredAt time.Duration
}

// crossing is a track's step over a boundary.
type crossing struct {
	// sighting is the nearer of the step's two ends, and time is interpolated between them.
	*sighting
	time time.Duration
	// isThrough is false for a step around the end of a line.
	isThrough bool
	// clearSightings counts the latest sightings that were beyond the margin, and pastSightings those beyond its
	// settledShare.
	clearSightings, pastSightings int
	// isLikely says that the crossing counts if the track ends now. Tracks often end just past a door's line.
	isLikely bool
}

// step moves the track from one sighting to the next. previous is nil at a track's start. If the step confirms a change
// of side, step returns the crossing, which may be some sightings old.
func (p *passage) step(b boundary, previous, current *sighting) *crossing {
	now := b.sideOf(current.position)
	if now == p.side {
		p.hasWavered = (p.hasWavered || p.crossing != nil) && b.distance(current.position) < current.margin()
		p.crossing = nil
		return nil
	}
	distance, margin := b.distance(current.position), min(current.margin(), b.maxMargin(now))
	if p.side == unknown {
		if distance >= settledShare*margin {
			p.side = now
		}
		return nil
	}
	if p.crossing == nil {
		p.crossing = newCrossing(b, previous, current)
	}
	c := p.crossing
	c.clearSightings = extendRun(c.clearSightings, distance >= margin)
	c.pastSightings = extendRun(c.pastSightings, distance >= settledShare*margin)
	isTrusted := c.clearSightings > 1 || previous == nil || current.stamp.Time-previous.stamp.Time >= trustedStep
	c.isLikely = c.clearSightings > 0 || c.pastSightings > 0 && !p.hasWavered
	hasSettled := c.pastSightings >= settlingSightings && current.stamp.Time-c.time >= settlingTime
	if c.clearSightings > 0 && isTrusted || hasSettled {
		return p.confirm()
	}
	return nil
}

// extendRun counts how many times in a row something has held.
func extendRun(length int, holds bool) int {
	if holds {
		return length + 1
	}
	return 0
}

// confirm changes the side, and returns the crossing.
func (p *passage) confirm() *crossing {
	c := p.crossing
	p.crossing, p.hasWavered = nil, false
	if p.side == far {
		p.side = near
	} else {
		p.side = far
	}
	return c
}

func newCrossing(b boundary, previous, current *sighting) *crossing {
	// There is no step if the track starts in a zone, or if the zone has just been drawn or moved.
	if previous == nil || b.sideOf(previous.position) == b.sideOf(current.position) {
		return crossingAt(current)
	}
	before, after := b.distance(previous.position), b.distance(current.position)
	fraction := 1.0
	if before+after > 0 {
		fraction = before / (before + after)
	}
	c := &crossing{
		sighting:  current,
		time:      previous.stamp.Time + time.Duration(fraction*float64(current.stamp.Time-previous.stamp.Time)),
		isThrough: b.spans(shape.Segment{From: previous.position, To: current.position}.At(fraction)),
	}
	if fraction < 0.5 {
		c.sighting = previous
	}
	return c
}

func crossingAt(s *sighting) *crossing {
	return &crossing{sighting: s, time: s.stamp.Time, isThrough: true}
}
