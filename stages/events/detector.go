package events

import (
	"cmp"
	"errors"
	"image"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// The defaults of a [Config].
const (
	DefaultMaxDelay = 3 * time.Second
	DefaultTimeout  = 20 * time.Second
)

// Config says what a detector looks for. The zero value gives only starts and ends.
type Config struct {
	Rules
	// MaxDelay is the longest that a live input's event is held back, to keep the events in order of time. An event waits
	// only while an earlier one is undecided, such as the end of a track that is out of sight. If that earlier event does
	// come after the wait, it gets the frame and time of the event before it. A file's events wait for up to Timeout.
	MaxDelay time.Duration
	// Timeout ends a track that has been out of sight for so long, if the tracker has not given it up by then.
	Timeout time.Duration
}

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	if c.MaxDelay < 0 || c.Timeout < 0 {
		return errors.New("the delay and the time-out of events cannot be negative")
	}
	return c.Rules.Validate()
}

// Detector finds the events of one input, and gives them in order of time. An object's position is the middle of its
// box's lower edge. A detector is not safe for concurrent use.
type Detector struct {
	maxDelay, timeout time.Duration
	counts            Counts
	// lines and zones are the boundaries of the shapes in counts. The zones' depend on size.
	lines, zones []boundary
	size         image.Point
	stamp        interop.Stamp
	tracks       map[int]*track
	queue        queue
}

// NewDetector returns a detector that has seen no frame.
func NewDetector(config Config) (*Detector, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	d := &Detector{
		maxDelay: cmp.Or(config.MaxDelay, DefaultMaxDelay),
		timeout:  cmp.Or(config.Timeout, DefaultTimeout),
		tracks:   map[int]*track{},
	}
	return d, d.SetRules(config.Rules)
}

// Update borrows the input's next result, and returns the events that have become certain. They may be those of earlier
// frames. Detections without a track are ignored. A gap, a cut or a change of size ends every track.
func (d *Detector) Update(inference *infer.Inference) (events []Event) {
	stamp, size := inference.Frame.Stamp, inference.Frame.Size()
	if inference.Cut || stamp.Gap || stamp.GapsSoFar != d.stamp.GapsSoFar || size != d.size {
		events = d.End()
	}
	d.stamp = stamp
	if size != d.size {
		d.size = size
		d.placeBoundaries()
	}
	for _, number := range inference.Ended {
		if t := d.tracks[number]; t != nil {
			d.endTrack(t)
		}
	}
	for i := range inference.Detections {
		d.see(&inference.Detections[i])
	}
	d.endTracksIf(func(t *track) bool { return t.unseenFor(stamp.Time) > d.timeout })
	return append(events, d.queue.take(d.decidedUntil())...)
}

func (d *Detector) see(detection *infer.Detection) {
	box := detection.Box
	if sum := box[0] + box[1] + box[2] + box[3]; detection.Track == 0 || math.IsNaN(sum) || math.IsInf(sum, 0) {
		return
	}
	current := newSighting(d.stamp, box, d.size)
	t := d.tracks[detection.Track]
	if t == nil {
		t = d.startTrack(detection.Track, detection.Label, current)
	}
	t.label = detection.Label
	d.moveTrack(t, current)
}

// End ends every track, and returns all the events that remain. Call it when the input ends or stops. The detector may
// be updated again afterwards, and keeps its counts.
func (d *Detector) End() []Event {
	d.endTracksIf(func(*track) bool { return true })
	return d.queue.take(forever)
}

func (d *Detector) endTracksIf(hasEnded func(*track) bool) {
	var ended []int
	for number, t := range d.tracks {
		if hasEnded(t) {
			ended = append(ended, number)
		}
	}
	slices.Sort(ended)
	for _, number := range ended {
		d.endTrack(d.tracks[number])
	}
}

// decidedUntil is the time before which no more events are waited for.
func (d *Detector) decidedUntil() time.Duration {
	until := d.stamp.Time
	if len(d.queue.waiting) == 0 {
		return until
	}
	maxWait := d.timeout
	if !d.stamp.Received.IsZero() {
		maxWait = d.maxDelay
	}
	for _, t := range d.tracks {
		for s := range t.undecided {
			if d.stamp.Time-s.stamp.Time <= maxWait {
				until = min(until, s.stamp.Time)
			}
		}
	}
	return until
}

// UndecidedFrames returns the numbers of the frames so far at which a later call may give an event, in ascending order.
// To take a picture of each event, keep those frames.
func (d *Detector) UndecidedFrames() []int {
	numbers := map[int]bool{}
	for _, t := range d.tracks {
		for s := range t.undecided {
			numbers[s.stamp.Number] = true
		}
	}
	for _, event := range d.queue.waiting {
		numbers[event.Number] = true
	}
	return slices.Sorted(maps.Keys(numbers))
}

// Counts returns a copy of the counts. They include events that are still held back.
func (d *Detector) Counts() Counts {
	return Counts{Lines: slices.Clone(d.counts.Lines), Zones: slices.Clone(d.counts.Zones)}
}

// SetRules replaces the lines and zones, unless the new ones are malformed. Tracks go on, and a line or a zone that
// keeps its name keeps its counts. Tracks exit a zone that is removed. Moving a line over a track is no crossing.
func (d *Detector) SetRules(rules Rules) error {
	if err := rules.Validate(); err != nil {
		return err
	}
	var tracks []*track
	for _, number := range slices.Sorted(maps.Keys(d.tracks)) {
		tracks = append(tracks, d.tracks[number])
	}
	d.setLines(rules.Lines, tracks)
	d.setZones(rules.Zones, tracks)
	d.placeBoundaries()
	return nil
}

func (d *Detector) setLines(lines []Line, tracks []*track) {
	old := d.counts.Lines
	d.counts.Lines = make([]LineCount, len(lines))
	for i, line := range lines {
		if was := slices.IndexFunc(old, func(c LineCount) bool { return c.Name == line.Name }); was >= 0 {
			d.counts.Lines[i] = old[was]
		}
		d.counts.Lines[i].Line = line
	}
	for _, t := range tracks {
		passages := make([]passage, len(lines))
		for i, line := range lines {
			if was := slices.IndexFunc(old, func(c LineCount) bool { return c.Line == line }); was >= 0 {
				passages[i] = t.lines[was]
			}
		}
		t.lines = passages
	}
}

func (d *Detector) setZones(zones []Zone, tracks []*track) {
	old := d.counts.Zones
	for was, count := range old {
		if !slices.ContainsFunc(zones, func(z Zone) bool { return z.Name == count.Name }) {
			for _, t := range tracks {
				d.leaveZone(t, was)
			}
		}
	}
	d.counts.Zones = make([]ZoneCount, len(zones))
	oldPlaces := make([]int, len(zones))
	for i, zone := range zones {
		oldPlaces[i] = slices.IndexFunc(old, func(c ZoneCount) bool { return c.Name == zone.Name })
		if oldPlaces[i] >= 0 {
			d.counts.Zones[i] = old[oldPlaces[i]]
		}
		d.counts.Zones[i].Zone = Zone{zone.Name, slices.Clone(zone.Corners)}
	}
	for _, t := range tracks {
		passages := make([]passage, len(zones))
		for i, was := range oldPlaces {
			passages[i].side = near
			if was >= 0 {
				passages[i] = t.zones[was]
			}
		}
		t.zones = passages
	}
}

func (d *Detector) placeBoundaries() {
	d.lines, d.zones = nil, nil
	for _, line := range d.counts.Lines {
		d.lines = append(d.lines, lineBoundary{line.segment()})
	}
	for _, zone := range d.counts.Zones {
		d.zones = append(d.zones, newZoneBoundary(zone.Zone, d.size))
	}
}
