// Package track follows detections from frame to frame: a [Tracker] numbers the objects, and a [Gate] lets the model
// skip the frames into which motion vectors can carry the last detections.
package track

import (
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/boxgrid"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// LowScore is the minimum score of the detections that a tracker can use.
const LowScore = 0.1

const (
	// These are ByteTrack's minimum overlaps for a track to match a strong or a weak detection.
	strongIoU, weakIoU = 0.2, 0.5
	// otherClassPenalty is taken off the overlap where the classes differ. A penalty, in place of a ban, lets a track
	// outlast a label that flickers.
	otherClassPenalty = 0.4

	// A track ends once it has been lost for both more than maxLostFrames and more than maxLostTime.
	maxLostFrames, maxLostTime = 30, time.Second
	// maxUnconfirmedMisses is how many frames a track may miss after its first detection. ByteTrack drops such a track
	// at its first miss. Here the track's number has been reported already, and objects flicker as they come into view.
	maxUnconfirmedMisses = 3
)

// Tracker numbers one source's objects by the ByteTrack method (Zhang and others, 2022): strong detections are matched
// with the tracks' predicted boxes first, and weak detections then keep partly hidden objects alive.
//
// The zero value is ready. A Tracker is for one goroutine.
type Tracker struct {
	tracks     []*track
	lastNumber int
	// started is set after the first frame.
	started bool
	// ended holds the numbers that the last Update or Reset gave up.
	ended []int
}

type track struct {
	filter
	number, class int
	// confirmed is set once the track has been seen twice, or if it began in the first frame. Confirmed tracks are
	// matched first.
	confirmed bool
	// missed counts the frames since the track's last match. During Update it includes the current frame.
	missed   int
	lastSeen time.Duration
}

func (k *track) hasEnded(now time.Duration) bool {
	if !k.confirmed && k.missed > maxUnconfirmedMisses {
		return true
	}
	return k.missed > maxLostFrames && now-k.lastSeen > maxLostTime
}

// Update takes the time and the detections of the next frame, and sets each detection's Track. A detection that scores
// at least strong always gets a number. A weaker detection gets a number only if it continues a track.
func (t *Tracker) Update(at time.Duration, detections []infer.Detection, strong float64) {
	var strongs, weaks []*infer.Detection
	for i := range detections {
		d := &detections[i]
		d.Track = 0
		if d.Score >= strong {
			strongs = append(strongs, d)
		} else {
			weaks = append(weaks, d)
		}
	}
	for _, k := range t.tracks {
		k.predict(k.missed > 0)
		k.missed++
	}

	isConfirmed := func(k *track) bool { return k.confirmed }
	wasInLastFrame := func(k *track) bool { return k.missed == 1 }
	isUnconfirmed := func(k *track) bool { return !k.confirmed }
	strongs = t.match(at, strongs, strongIoU, isConfirmed)
	t.match(at, weaks, weakIoU, wasInLastFrame)
	strongs = t.match(at, strongs, strongIoU, isUnconfirmed)

	t.end(func(k *track) bool { return k.hasEnded(at) })
	for _, d := range strongs {
		t.lastNumber++
		d.Track = t.lastNumber
		t.tracks = append(t.tracks, &track{
			filter: newFilter(d.Box), number: d.Track, class: d.Index, confirmed: !t.started, lastSeen: at,
		})
	}
	t.started = true
}

// Reset ends every track, as at a cut. The numbers of those tracks are not given again.
func (t *Tracker) Reset() {
	t.end(func(*track) bool { return true })
	t.started = false
}

// Ended returns the numbers of the tracks that the last call of Update or Reset gave up, in rising order.
func (t *Tracker) Ended() []int { return t.ended }

func (t *Tracker) end(hasEnded func(*track) bool) {
	t.ended = nil
	for _, k := range t.tracks {
		if hasEnded(k) {
			t.ended = append(t.ended, k.number)
		}
	}
	t.tracks = slices.DeleteFunc(t.tracks, hasEnded)
}

// match pairs detections with the eligible tracks that are still unmatched in this frame. It returns the detections
// that are left.
func (t *Tracker) match(
	at time.Duration, detections []*infer.Detection, minIoU float64, eligible func(*track) bool,
) []*infer.Detection {
	tracks := slices.DeleteFunc(slices.Clone(t.tracks), func(k *track) bool { return k.missed == 0 || !eligible(k) })
	for _, l := range assign(findLinks(tracks, detections, minIoU)) {
		k, d := tracks[l.row], detections[l.column]
		k.correct(d.Box)
		k.class = d.Index
		k.confirmed = true
		k.missed = 0
		k.lastSeen = at
		d.Track = k.number
	}
	return slices.DeleteFunc(detections, func(d *infer.Detection) bool { return d.Track != 0 })
}

// findLinks returns the possible matches of tracks, as rows, with detections, as columns. It looks only at the
// detections that overlap each track's predicted box.
func findLinks(tracks []*track, detections []*infer.Detection, minIoU float64) (links []link) {
	if len(tracks) == 0 {
		return nil
	}
	var boxes boxgrid.Grid
	for _, d := range detections {
		boxes.Add(d.Box)
	}
	var columns []int
	for row, k := range tracks {
		columns = slices.AppendSeq(columns[:0], boxes.Overlapping(k.box()))
		slices.Sort(columns) // the order of the links breaks ties
		for _, column := range columns {
			if worth := k.worthOf(detections[column], minIoU); worth > 0 {
				links = append(links, link{row, column, worth})
			}
		}
	}
	return links
}

// worthOf is above 0 for a detection that may continue the track. Among boxes that fit the track equally well, the box
// with the higher score is worth more.
func (k *track) worthOf(d *infer.Detection, minIoU float64) float64 {
	overlap := k.box().IoU(d.Box)
	if d.Index != k.class {
		overlap -= otherClassPenalty
	}
	return (overlap - minIoU) * (1 + d.Score)
}
