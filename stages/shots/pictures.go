package shots

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/interop"
)

// Renderer makes a picture of a frame, which it borrows.
type Renderer func(*interop.Frame) (*image.RGBA, error)

// A shot's picture is chosen seconds after its frames have passed, so some decoded frames must be held until then.
// Only a few are. The clock is divided into ticks of minShot, so that every shot includes the end of a tick, and the
// last frame of each tick is held. Once the cuts are known, those are thinned out further.

// keepIfLastOfTick releases the frame before frame i, unless that frame is the first, or the last of its tick.
func (h *history) keepIfLastOfTick(i int) {
	tickOf := func(i int) float64 { return math.Floor(h.at(i).clock / (minShot - 2*slack)) }
	if i > 1 && tickOf(i-1) == tickOf(i) {
		h.at(i - 1).releaseHeld()
	}
}

// thinHeld releases the held frame before frame i, if it lies between two close held frames of the same shot.
func (h *history) thinHeld(i int) {
	if h.at(i).held == nil || i == h.end()-1 {
		return
	}
	var between *frame
	for j := i - 1; j >= h.before(i, minDissolveGap, 0); j-- {
		f, next := h.at(j), h.at(j+1)
		switch {
		case next.change != "" || next.isBlank != f.isBlank:
			return
		case f.held != nil && between != nil:
			between.releaseHeld()
			return
		case f.held != nil:
			between = f
		}
	}
}

// candidate is the best picture of a shot so far.
type candidate struct {
	frame *interop.Frame
	merit float64
}

// offer takes over a frame's held picture, if that is better. age is the frame's time since its shot began. A frame is
// best if it is clear of transitions and flashes, and a second into its shot.
func (c *candidate) offer(f *frame, age float64) {
	if f.held == nil {
		return
	}
	merit := min(age, 1)
	for _, isGood := range []bool{!f.isBlank, !f.inTransition, !f.isFlash, f.isSteady} {
		if isGood {
			merit += 2
		}
	}
	if c.frame == nil || merit > c.merit {
		c.release()
		*c = candidate{f.held, merit}
		f.held = nil
	}
	f.releaseHeld()
}

func (c *candidate) release() {
	if c.frame != nil {
		c.frame.Release()
	}
	*c = candidate{}
}
