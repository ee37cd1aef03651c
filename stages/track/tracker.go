// Package track follows detections from frame to frame: a [Tracker] numbers the objects, and a [Gate] lets the model
// skip the frames into which motion vectors can carry the last detections.
package track

import (
	"cmp"
	"image"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// LowScore is the minimum score of the detections that a tracker can use.
const LowScore = 0.1

const (
	// A track is confirmed once the model has seen it for confirmTime, which takes four frames at 25 or 30 frames/s.
	// Until then it may go unseen for only maxUnconfirmedGap, as objects flicker when they come into view.
	confirmTime, maxUnconfirmedGap = 90 * time.Millisecond, 150 * time.Millisecond
	// After a step of more than maxConfirmStep, the next frame is too far off to confirm anything.
	maxConfirmStep = 1500 * time.Millisecond
	// Over a step of more than maxCutStep, the motion search also takes fast motion for a cut.
	maxCutStep = 250 * time.Millisecond
	// minStep is the step to a frame whose time has not advanced.
	minStep = time.Millisecond
)

// Tracker numbers one source's objects. It predicts each track with a Kalman filter and the picture's motion, and
// assigns the detections to the tracks. As in ByteTrack (Zhang and others, 2022), weak detections keep partly hidden
// objects alive.
//
// The zero value is ready. A Tracker is for one goroutine.
type Tracker struct {
	Config Config

	tracks     []*track
	lastNumber int
	// started is set after the first frame, and lastTime is then the previous frame's time.
	started  bool
	lastTime time.Duration
	// ended holds the numbers that the last call gave up.
	ended []int
}

// Observation is what a [Tracker] is told about a frame.
type Observation struct {
	Time time.Duration
	// Detections may start tracks. Weak detections, which score below the threshold, only continue them.
	Detections, Weak []infer.Detection
	// Carried says that the detections were carried over from an earlier frame, and so confirm nothing.
	Carried bool
	// Cut says that a cut was found before this frame. A Flow can say so too.
	Cut bool
	// Flow, if not nil, is the motion from the previous observation's frame. It may be that of reduced pictures, and
	// Size must then be the size of the picture that the boxes are in.
	Flow *Flow
	Size image.Point
	// Region, if set, is what the boxes are clipped to. Boxes at its edges may then change fast.
	Region image.Rectangle
}

type track struct {
	filter
	// number is 0 until the track is confirmed.
	number int
	// votes adds up the scores of each class, and class is the one that leads.
	votes map[int]float64
	class infer.Class
	// isLost is set if the latest frame had no detection for the track.
	isLost              bool
	firstSeen, lastSeen time.Duration
	lastBox             infer.Box
}

// Observe takes the next frame, and sets the Track of each detection that belongs to a confirmed track. Such a
// detection also gets the class that its track has voted for. Every other detection gets the Track 0.
//
// Tracks are numbered from 1 as they are confirmed, so a number first appears among the Detections, after all lower
// numbers have.
func (t *Tracker) Observe(o Observation) { t.observe(o, t.Config.sureScore()) }

// Update is [Tracker.Observe] for boxes alone, with no wait for confirmation. A detection that scores at least strong
// always gets a number. A weaker detection gets a number only if it continues a track. Classes stay as they are.
func (t *Tracker) Update(at time.Duration, detections []infer.Detection, strong float64) {
	o := Observation{Time: at}
	for _, d := range detections {
		if d.Score >= strong {
			o.Detections = append(o.Detections, d)
		} else {
			o.Weak = append(o.Weak, d)
		}
	}
	t.observe(o, strong)
	for i, d := range detections {
		from := &o.Weak
		if d.Score >= strong {
			from = &o.Detections
		}
		detections[i].Track = (*from)[0].Track
		*from = (*from)[1:]
	}
}

// Reset ends every track, as at a cut. The numbers of those tracks are not given again.
func (t *Tracker) Reset() {
	t.ended = nil
	t.end(func(*track) bool { return true })
	t.started = false
}

// Ended returns the numbers of the tracks that the last call of Observe, Update or Reset gave up, in rising order.
func (t *Tracker) Ended() []int { return t.ended }

// IsIdle reports whether there is no track, confirmed or not. The next observation then needs no Flow.
func (t *Tracker) IsIdle() bool { return len(t.tracks) == 0 }

func (t *Tracker) observe(o Observation, sureScore float64) {
	t.ended = nil
	step := max(o.Time-t.lastTime, minStep)
	flow, isCut := o.Flow, o.Cut
	if flow != nil && flow.Scene.Cut {
		flow, isCut = nil, true
		if step > maxCutStep {
			flow = overruleCut(o.Flow)
		}
	}
	if isCut && step <= maxCutStep {
		t.Reset()
	}
	confirmsAll := !t.started || step > maxConfirmStep
	t.started, t.lastTime = true, o.Time

	// A track that the previous frame showed always gets its chance, however long ago that was.
	t.end(func(k *track) bool { return k.isLost && t.isOverdue(k, o.Time) })
	for _, k := range t.tracks {
		k.predict(step.Seconds())
		if !k.isLost && touchesEdge(k.lastBox, o.Region) {
			k.allowGrowth(step.Seconds())
		}
	}
	candidates := candidatesOf(o)
	if flow != nil && !t.Config.NoMotion {
		t.useMotion(newPictureMotion(flow, o.Size), candidates)
	}
	isDoubtful := isCut && flow == nil || step > max(t.maxLost(), maxConfirmStep)
	owners := t.match(matcher{now: o.Time, region: o.Region, isDoubtful: isDoubtful}, candidates)

	for i, c := range candidates {
		k := owners[i]
		switch {
		case k != nil:
			k.correct(c.Box)
		case c.isWeak:
			continue
		default:
			k = &track{filter: newFilter(c.Box), votes: map[int]float64{}, class: c.Class, firstSeen: o.Time}
			t.tracks = append(t.tracks, k)
		}
		k.isLost, k.lastSeen, k.lastBox = false, o.Time, c.Box
		if !o.Carried {
			k.vote(c.Class)
		}
		hasLasted := !o.Carried && o.Time-k.firstSeen >= confirmTime
		if k.number == 0 && !c.isWeak && (confirmsAll || hasLasted || c.Score >= sureScore) {
			t.lastNumber++
			k.number = t.lastNumber
		}
		if k.number != 0 {
			c.Track, c.Index, c.Label = k.number, k.class.Index, k.class.Label
		}
	}
	t.end(func(k *track) bool { return t.isOverdue(k, o.Time) })
}

func touchesEdge(box infer.Box, region image.Rectangle) bool {
	// A detector often ends a cut box a little short of the edge.
	inner := infer.BoxOf(region.Inset(min(region.Dx(), region.Dy()) / 50))
	return !region.Empty() && box.Intersect(inner) != box
}

func candidatesOf(o Observation) []candidate {
	candidates := make([]candidate, 0, len(o.Detections)+len(o.Weak))
	add := func(detections []infer.Detection, areWeak bool) {
		for i := range detections {
			detections[i].Track = 0
			candidates = append(candidates, candidate{Detection: &detections[i], isWeak: areWeak})
		}
	}
	add(o.Detections, false)
	add(o.Weak, true)
	return candidates
}

func (t *Tracker) useMotion(m pictureMotion, candidates []candidate) {
	for _, k := range t.tracks {
		k.followCamera(m)
	}
	for i := range candidates {
		candidates[i].readVectors(m)
	}
}

// match returns each candidate's track, or nil. It leaves every track marked as lost.
func (t *Tracker) match(m matcher, candidates []candidate) []*track {
	owners := make([]*track, len(candidates))
	for _, l := range assign(m.findLinks(t.tracks, candidates)) {
		owners[l.column] = t.tracks[l.row]
	}
	for _, k := range t.tracks {
		k.isLost = true
	}
	return owners
}

func (t *Tracker) maxLost() time.Duration { return cmp.Or(t.Config.MaxLost, DefaultMaxLost) }

func (t *Tracker) isOverdue(k *track, now time.Duration) bool {
	if k.number == 0 {
		return now-k.lastSeen > maxUnconfirmedGap
	}
	return now-k.lastSeen > t.maxLost()
}

func (t *Tracker) end(hasEnded func(*track) bool) {
	for _, k := range t.tracks {
		if k.number != 0 && hasEnded(k) {
			t.ended = append(t.ended, k.number)
		}
	}
	slices.Sort(t.ended)
	t.tracks = slices.DeleteFunc(t.tracks, hasEnded)
}

func (k *track) vote(class infer.Class) {
	k.votes[class.Index] += class.Score
	if k.votes[class.Index] > k.votes[k.class.Index] {
		k.class = class
	}
}
