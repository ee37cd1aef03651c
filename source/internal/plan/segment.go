package plan

// Segment is a run of access units to decode, and the frames to keep from them. A non-reference picture that is not
// kept need not be decoded.
type Segment struct {
	// Entry is the unit of a random access point, and Last is the last unit to decode.
	Entry, Last int
	// Keep is in display order.
	Keep []Pick
	// IsPartial is set if a later segment may continue from this segment's last unit. Resumes is set on that later
	// segment, whose earlier packets are no longer held.
	IsPartial, Resumes bool
}

// StandsAlone reports whether the segment can be decoded without the decoder's state from another segment.
func (s *Segment) StandsAlone() bool { return !s.IsPartial && !s.Resumes }

// Planner groups picks into one segment for each GOP that has any. The leading pictures of an open GOP go with the
// previous GOP, which they refer to. The methods return a segment once it is complete, and otherwise nil.
type Planner struct {
	open *Segment
	// partial is the previous segment if that was cut short, and otherwise nil.
	partial *Segment
}

// Add takes the next pick in display order.
func (p *Planner) Add(pick Pick) (complete *Segment) {
	if p.open != nil && pick.Entry != p.open.Entry && pick.FirstUnit > p.open.Last {
		complete = p.Finish()
	}
	p.extend(pick.Entry, pick.LastUnit)
	p.open.Keep = append(p.open.Keep, pick)
	return complete
}

func (p *Planner) extend(entry, last int) {
	if p.open == nil {
		p.open = &Segment{Entry: entry, Resumes: p.partial != nil && p.partial.Entry == entry}
	}
	p.open.Last = max(p.open.Last, last)
}

// Finish completes the open segment. Call it when there are no more picks.
func (p *Planner) Finish() *Segment {
	complete := p.open
	if complete != nil {
		p.open, p.partial = nil, nil
	}
	return complete
}

// Progress is how far a stream that is still being indexed has got.
type Progress struct {
	// Entry is the random access point of the latest frame. All the frames of the first Settled units have been seen.
	Entry, Settled int
}

// Settle completes the open segment, if no later pick can belong to it.
func (p *Planner) Settle(now Progress) *Segment {
	if p.open == nil || now.Entry == p.open.Entry || now.Settled <= p.open.Last {
		return nil
	}
	return p.Finish()
}

// Cut ends the open segment before the end of its GOP, if its units are settled. Call Settle first. If all is set, the
// segment takes every settled unit, wanted or not, so that no packet has to be held for later picks.
func (p *Planner) Cut(now Progress, all bool) *Segment {
	if all && now.Settled > p.FirstNeeded(now) && (p.open == nil || p.open.Entry == now.Entry) {
		p.extend(now.Entry, now.Settled-1)
	}
	if p.open == nil || now.Settled <= p.open.Last {
		return nil
	}
	p.open.IsPartial = true
	p.partial = p.open
	p.open = nil
	return p.partial
}

// FirstNeeded returns the first unit that a future segment can need.
func (p *Planner) FirstNeeded(now Progress) int {
	entry := now.Entry
	if p.open != nil {
		entry = p.open.Entry
	}
	if p.partial != nil && p.partial.Entry == entry {
		return p.partial.Last + 1
	}
	return entry
}
