package source

import (
	"time"

	"github.com/asticode/go-astiav"
)

// timing is what the packets so far tell of their timestamps.
type timing struct {
	// first is the first packet's, if that is to be shown.
	first *int64
	// ordered is set once they are seen to hold the order of showing, and joined once decoding times stall or fall.
	ordered, joined, begun bool
	pts, dts               int64
}

func (t *timing) note(packet *astiav.Packet) {
	pts, dts := packet.Pts(), packet.Dts()
	if !t.begun && pts != astiav.NoPtsValue && !packet.Flags().Has(astiav.PacketFlagDiscard) {
		t.first = &pts
	}
	if t.begun && min(pts, dts, t.pts, t.dts) != astiav.NoPtsValue {
		t.ordered, t.joined = t.ordered || pts < t.pts && dts > t.dts, t.joined || 8*(dts-t.dts) <= packet.Duration()
	}
	t.begun, t.pts, t.dts = true, pts, dts
}

// clock numbers and times pictures in the order shown.
type clock struct {
	timeBase, rate astiav.Rational

	count int
	last  time.Duration
	// The first timestamp seen is origin, and was given the time originTime.
	origin, lastPTS int64
	originTime      time.Duration
	// Pictures without a usable timestamp are timed from the last one that had one, so that no error adds up.
	anchor moment
}

func newClock(timeBase, rate astiav.Rational) *clock {
	return &clock{timeBase: timeBase, rate: rate, origin: astiav.NoPtsValue, lastPTS: astiav.NoPtsValue}
}

var nanoseconds = astiav.NewRational(1, int(time.Second))

// span converts from the stream's time base.
func (c *clock) span(ticks int64) time.Duration {
	return time.Duration(astiav.RescaleQ(ticks, c.timeBase, nanoseconds))
}

func (c *clock) frames(n int) time.Duration {
	return time.Duration(astiav.RescaleQ(int64(n), c.rate.Invert(), nanoseconds))
}

// slack is how far the container may have rounded a time, which is the difference of two rounded timestamps.
// A time base as coarse as the frames rounds nothing.
func (c *clock) slack() time.Duration {
	if tick := c.span(1); tick <= time.Millisecond {
		return max(tick-time.Microsecond, time.Microsecond)
	}
	return time.Microsecond
}

// at is the time of a timestamp, as long as they have always risen.
func (c *clock) at(pts int64) time.Duration { return c.originTime + c.span(pts-c.origin) }

// next returns the moment of the next picture.
func (c *clock) next(pts int64) moment {
	now := moment{number: c.count, time: c.anchor.time + c.frames(c.count-c.anchor.number)}
	if pts != astiav.NoPtsValue {
		switch {
		case c.origin == astiav.NoPtsValue:
			c.origin, c.originTime, c.anchor = pts, now.time, now
		case c.at(pts) > c.last:
			now.time = c.at(pts)
			c.anchor = now
		case c.lastPTS != astiav.NoPtsValue && pts > c.lastPTS: // rising again after a step back, as in joined files
			now.time = c.last + max(c.span(pts-c.lastPTS), 1)
			c.anchor = now
		}
	}
	c.count, c.last, c.lastPTS = c.count+1, now.time, pts
	return now
}

// end is when a last picture of that duration leaves the screen.
func (c *clock) end(duration int64) time.Duration {
	if duration > 0 {
		return c.last + c.span(duration)
	}
	return c.last + c.frames(1)
}
