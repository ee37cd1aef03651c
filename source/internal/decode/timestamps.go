package decode

import (
	"github.com/asticode/go-astiav"
)

// Timestamps chooses between the pictures' PTS and their packets' DTS. It prefers whichever has failed to rise less
// often, because in some containers only one of the two makes sense.
type Timestamps struct{ pts, dts rising }

// rising counts how often a series of timestamps has failed to rise.
type rising struct {
	last   int64
	begun  bool
	faults int
}

func (r *rising) note(timestamp int64) {
	if timestamp == astiav.NoPtsValue {
		return
	}
	if r.begun && timestamp <= r.last {
		r.faults++
	}
	r.last, r.begun = timestamp, true
}

// Of returns the next picture's timestamp, or [astiav.NoPtsValue].
func (t *Timestamps) Of(p *Picture) int64 {
	t.pts.note(p.PTS)
	t.dts.note(p.DTS)
	if p.PTS != astiav.NoPtsValue && (t.pts.faults <= t.dts.faults || p.DTS == astiav.NoPtsValue) {
		return p.PTS
	}
	return p.DTS
}
