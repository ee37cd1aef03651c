package events

import (
	"time"
)

// track is what a detector knows of one object.
type track struct {
	number int
	label  string
	last   *sighting
	// lines and zones have an element for each of the detector's lines and zones.
	lines, zones []passage
}

func (d *Detector) startTrack(number int, label string, first *sighting) *track {
	t := &track{number: number, label: label, lines: make([]passage, len(d.lines)), zones: make([]passage, len(d.zones))}
	for i := range t.zones {
		t.zones[i].side = near
	}
	d.tracks[number] = t
	d.queue.add(t.event(Start, first), first.stamp.Time)
	return t
}

func (d *Detector) moveTrack(t *track, current *sighting) {
	for i, line := range d.lines {
		if c := t.lines[i].step(line, t.last, current); c != nil {
			d.crossLine(t, i, c)
		}
	}
	for i, zone := range d.zones {
		if c := t.zones[i].step(zone, t.last, current); c != nil {
			d.crossZone(t, i, c)
		}
	}
	t.last = current
}

// endTrack confirms the crossings that are likely, and takes the track out of its zones.
func (d *Detector) endTrack(t *track) {
	for i := range t.lines {
		if p := &t.lines[i]; p.crossing != nil && p.crossing.isLikely {
			d.crossLine(t, i, p.confirm())
		}
	}
	for i := range t.zones {
		if p := &t.zones[i]; p.crossing != nil && p.crossing.isLikely {
			d.crossZone(t, i, p.confirm())
		}
		d.leaveZone(t, i)
	}
	d.queue.addLast(t.event(End, t.last))
	delete(d.tracks, t.number)
}

// leaveZone makes a track exit a zone, if it is inside: where it stepped out, or else where it was last seen.
func (d *Detector) leaveZone(t *track, zone int) {
	p := &t.zones[zone]
	if p.side != far {
		return
	}
	if p.crossing == nil {
		p.crossing = crossingAt(t.last)
	}
	d.crossZone(t, zone, p.confirm())
}

// crossLine counts and queues a crossing that has just been confirmed.
func (d *Detector) crossLine(t *track, line int, c *crossing) {
	if !c.isThrough {
		return
	}
	count, event := &d.counts.Lines[line], t.event(Cross, c.sighting)
	event.Line = count.Name
	if t.lines[line].side == far {
		event.Direction = Forward
		count.Forward++
	} else {
		event.Direction = Backward
		count.Backward++
	}
	d.queue.add(event, c.time)
}

// crossZone counts and queues an entry or an exit that has just been confirmed.
func (d *Detector) crossZone(t *track, zone int, c *crossing) {
	p, count, event := &t.zones[zone], &d.counts.Zones[zone], t.event(Enter, c.sighting)
	event.Zone = count.Name
	if p.side == far {
		p.enteredAt = event.Time
		count.Inside++
		count.Entered++
	} else {
		event.Kind, event.Dwell = Exit, event.Time-p.enteredAt
		count.Inside--
	}
	d.queue.add(event, c.time)
}

func (t *track) event(kind Kind, at *sighting) Event {
	return Event{Stamp: at.stamp, Kind: kind, Track: t.number, Label: t.label, Box: at.box}
}

// undecided yields the sightings at which the track may yet have an event: its last, and its unconfirmed crossings.
func (t *track) undecided(yield func(*sighting) bool) {
	if !yield(t.last) {
		return
	}
	for _, passages := range [...][]passage{t.lines, t.zones} {
		for i := range passages {
			if c := passages[i].crossing; c != nil && c.isThrough && !yield(c.sighting) {
				return
			}
		}
	}
}

func (t *track) unseenFor(now time.Duration) time.Duration { return now - t.last.stamp.Time }
