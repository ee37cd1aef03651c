package plan

// Segment is a run of access units to decode, and the frames to keep of those. Its disposable units that are not kept
// may be left out.
type Segment struct {
	// Entry is a random access point, and Last the last unit.
	Entry, Last int
	// Keep is in the order shown.
	Keep []Pick
	// IsPartial is set if a later segment may go on from this one's last unit. Resumes is set for that later one, whose
	// earlier packets are gone.
	IsPartial, Resumes bool
}

// StandsAlone reports whether a decoder of its own can take the segment.
func (s *Segment) StandsAlone() bool { return !s.IsPartial && !s.Resumes }

// Planner gathers picks into a segment for each GOP that has any. The leading pictures of an open GOP go with the GOP
// before, which they refer to. Its methods return a segment once it is complete, and otherwise nil.
type Planner struct {
	open *Segment
	// partial is the last segment, if that was one.
	partial *Segment
}

// Add takes the next pick in the order shown.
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

// Finish says that there are no more picks.
func (p *Planner) Finish() *Segment {
	complete := p.open
	if complete != nil {
		p.open, p.partial = nil, nil
	}
	return complete
}

// Progress is how far a stream that is still being indexed has got.
type Progress struct {
	// Entry is that of the latest frame. The frames of the first Settled units have all been seen.
	Entry, Settled int
}

// Settle completes the open segment, if no later pick can belong to it.
func (p *Planner) Settle(now Progress) *Segment {
	if p.open == nil || now.Entry == p.open.Entry || now.Settled <= p.open.Last {
		return nil
	}
	return p.Finish()
}

// Cut ends the open segment before its GOP's end, if its units are settled. Call Settle first. With all, the segment takes
// every settled unit whether or not it is wanted, so that no packet need be held for later picks.
func (p *Planner) Cut(now Progress, all bool) *Segment {
	if all && now.Settled > p.FirstNeeded(now) && (p.open == nil || p.open.Entry == now.Entry) {
		p.extend(now.Entry, now.Settled-1)
	}
	if p.open == nil || now.Settled <= p.open.Last {
		return nil
	}
	p.open.IsPartial = true
	p.open, p.partial = nil, p.open
	return p.partial
}

// FirstNeeded is the first unit that a segment still to come can need.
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
