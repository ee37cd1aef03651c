// Package track follows detections from frame to frame: a [Tracker] numbers them, and a [Gate] spares the model the
// frames in which motion vectors can move them.
package track

import (
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// LowScore is the least score of the detections that a tracker has a use for.
const LowScore = 0.1

const (
	// The least overlaps for a match are ByteTrack's.
	strongIoU, weakIoU = 0.2, 0.5
	// otherClassIoU is taken off where the classes differ, so that a track outlasts a label that flickers.
	otherClassIoU = 0.4

	// A track is given up once it has been lost for both so many frames and so long.
	lostFrames, lostTime = 30, time.Second
	// ByteTrack drops one that was seen only once at its first miss. Ours has been reported, and things flicker as
	// they come into view.
	unconfirmedFrames = 3
)

// Tracker numbers one source's objects by the ByteTrack method (Zhang and others, 2022): strong detections are matched
// with the tracks' predicted boxes first, and weak ones then keep alive what is partly hidden.
//
// The zero value is ready. It is for one goroutine.
type Tracker struct {
	tracks []*track
	// numbered is the last number given, and started is set after the first frame.
	numbered int
	started  bool
}

type track struct {
	filter
	number, class int
	// confirmed tracks have been seen twice, and have the first choice.
	confirmed bool
	missed    int
	seen      time.Duration
}

// Update takes the next frame's detections, and sets their Track. Each that scores at least strong gets a number.
// A weaker one gets one only if it continues a track.
func (t *Tracker) Update(at time.Duration, detections []infer.Detection, strong float64) {
	var strongs, weaks []*infer.Detection
	for i := range detections {
		if d := &detections[i]; d.Score >= strong {
			d.Track, strongs = 0, append(strongs, d)
		} else {
			d.Track, weaks = 0, append(weaks, d)
		}
	}
	for _, k := range t.tracks {
		k.predict(k.missed > 0)
		k.missed++
	}
	strongs = t.match(at, strongs, strongIoU, func(k *track) bool { return k.confirmed })
	t.match(at, weaks, weakIoU, func(k *track) bool { return k.missed == 1 })
	strongs = t.match(at, strongs, strongIoU, func(k *track) bool { return !k.confirmed })

	t.tracks = slices.DeleteFunc(t.tracks, func(k *track) bool {
		return k.missed > unconfirmedFrames && !k.confirmed || k.missed > lostFrames && at-k.seen > lostTime
	})
	for _, d := range strongs {
		t.numbered++
		d.Track = t.numbered
		t.tracks = append(t.tracks, &track{filter: newFilter(d.Box), number: d.Track, class: d.Index, confirmed: !t.started, seen: at})
	}
	t.started = true
}

// Reset ends every track, as at a cut. Their numbers are not given again.
func (t *Tracker) Reset() { t.tracks, t.started = nil, false }

// match pairs detections with the eligible tracks that have none yet, and returns those that are left.
func (t *Tracker) match(at time.Duration, detections []*infer.Detection, least float64, eligible func(*track) bool) []*infer.Detection {
	tracks := slices.DeleteFunc(slices.Clone(t.tracks), func(k *track) bool { return k.missed == 0 || !eligible(k) })
	var links []link
	for row, k := range tracks {
		predicted := k.box()
		for column, d := range detections {
			overlap := predicted.IoU(d.Box)
			if d.Index != k.class {
				overlap -= otherClassIoU
			}
			if overlap > least {
				// Among boxes that fit alike, the surer wins.
				links = append(links, link{row, column, (overlap - least) * (1 + d.Score)})
			}
		}
	}
	for _, l := range assign(links) {
		k, d := tracks[l.row], detections[l.column]
		k.correct(d.Box)
		k.class, k.confirmed, k.missed, k.seen, d.Track = d.Index, true, 0, at, k.number
	}
	return slices.DeleteFunc(detections, func(d *infer.Detection) bool { return d.Track != 0 })
}
