package live

import (
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// clock numbers and times a live input's pictures. It follows the timestamps while they are plausible. It follows the
// time of arrival across faults, and when timestamps are missing or do not advance.
type clock struct {
	// count is the number of pictures so far, including skipped pictures.
	count int
	// step is a running average of the time from one picture to the next.
	step time.Duration
	// pts is the timestamp that time has reached. It stays ahead of lastPTS after a small step back.
	pts time.Duration
	// The other fields describe the previous picture.
	time, lastPTS time.Duration
	hasPTS        bool
	received      time.Time
}

// minStep is the least change of timestamp that counts. FFmpeg's muxers repair timestamps that do not rise by adding
// one tick to each, which says nothing about time.
const minStep = 100 * time.Microsecond

// next sets a picture's number and time. skipped counts the pictures just before it that were not decoded. next reports
// whether the timestamp has jumped.
func (c *clock) next(stamp *interop.Stamp, skipped int) (jumped bool) {
	pictures := time.Duration(skipped + 1)
	advance := stamp.Received.Sub(c.received)
	step := stamp.PTS - c.pts
	standsStill := step == 0 || (stamp.PTS-c.lastPTS).Abs() < minStep
	if c.hasPTS && stamp.HasPTS && !standsStill {
		jumpsBack := step < -time.Second
		jumpsAhead := c.step > 0 && step > max(time.Second, 10*c.step)+pictures*c.step
		jumped = jumpsBack || jumpsAhead
		if !jumped {
			advance = step
		}
		if step > 0 {
			c.averageStep(min(step, advance) / pictures)
		}
	} else if c.count > 0 && (!stamp.HasPTS || c.hasPTS) {
		c.averageStep(advance / pictures)
	}
	if c.count > 0 {
		c.time += max(advance, time.Microsecond)
	}
	if advance > 0 || jumped || !c.hasPTS { // a small step back is jitter
		c.pts = stamp.PTS
	}
	c.count += skipped + 1
	c.lastPTS, c.hasPTS = stamp.PTS, stamp.HasPTS
	if stamp.Received.After(c.received) { // a B-frame arrives after the picture that it is shown before
		c.received = stamp.Received
	}
	stamp.Number = c.count - 1
	stamp.Time = c.time
	return jumped
}

func (c *clock) averageStep(step time.Duration) {
	const window = 8
	c.step += (step - c.step) / time.Duration(min(c.count, window))
}

// missingBefore estimates how many pictures lie between the previous picture and the picture with this stamp.
func (c *clock) missingBefore(stamp interop.Stamp) int {
	if !c.hasPTS || !stamp.HasPTS || c.step <= 0 {
		return 0
	}
	return max(int((stamp.PTS-c.pts+c.step/2)/c.step)-1, 0)
}
