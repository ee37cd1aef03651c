package live

import (
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// clock goes by timestamps while they make sense, and by the time of arrival across faults, and where there are
// none or they stand still.
type clock struct {
	count int
	// step is the usual time from one picture to the next. The others are the last picture's.
	time, step, pts time.Duration
	hasPTS          bool
	received        time.Time
}

// next numbers and times a picture that follows some skipped ones, and reports whether its timestamp has jumped.
func (c *clock) next(stamp *interop.Stamp, skipped int) (jumped bool) {
	pictures, advance := time.Duration(skipped+1), stamp.Received.Sub(c.received)
	if step := stamp.PTS - c.pts; c.hasPTS && stamp.HasPTS && step != 0 {
		jumped = step < -time.Second || c.step > 0 && step > max(time.Second, 10*c.step)+pictures*c.step
		if !jumped {
			advance = step
		}
		if step > 0 {
			c.step += (min(step, advance)/pictures - c.step) / time.Duration(min(c.count, 8))
		}
	} else if c.count > 0 && (!stamp.HasPTS || c.hasPTS) {
		c.step += (advance/pictures - c.step) / time.Duration(min(c.count, 8))
	}
	if c.count > 0 {
		c.time += max(advance, time.Microsecond)
	}
	if advance > 0 || jumped || !c.hasPTS { // a small step back is jitter
		c.pts = stamp.PTS
	}
	c.count, c.hasPTS, c.received = c.count+skipped+1, stamp.HasPTS, stamp.Received
	stamp.Number, stamp.Time = c.count-1, c.time
	return jumped
}

// missingBefore estimates the pictures between the last one and that.
func (c *clock) missingBefore(stamp interop.Stamp) int {
	if !c.hasPTS || !stamp.HasPTS || c.step <= 0 {
		return 0
	}
	return max(int((stamp.PTS-c.pts+c.step/2)/c.step)-1, 0)
}
