package index

import (
	"math"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Clock numbers and times pictures in display order. Where timestamps are missing or stop rising, time advances by the
// frame rate.
type Clock struct {
	stream *demux.Stream
	// waiting is the latest frame, which lacks its Until. duration is that frame's duration according to its packet.
	waiting  *Frame
	duration int64
	// origin is the first timestamp, and originTime is the time that it was given. lastPTS is the latest picture's
	// timestamp.
	origin, lastPTS int64
	originTime      time.Duration
	// anchor is the time of the latest picture with a usable timestamp, and sinceAnchor counts the fields since. Pictures
	// without a timestamp are timed from the anchor, so that rounding errors do not add up.
	anchor      time.Duration
	sinceAnchor int64
}

// NewClock returns a clock that has seen no picture.
func NewClock(stream *demux.Stream) *Clock {
	return &Clock{stream: stream, origin: astiav.NoPtsValue, lastPTS: astiav.NoPtsValue}
}

// Slack returns the rounding error that a frame's time may have, since the time is the difference of two rounded
// timestamps. A time base coarser than a millisecond is taken to be the frame rate, which rounds nothing.
func Slack(stream *demux.Stream) time.Duration {
	if tick := stream.Span(1); tick <= time.Millisecond {
		return max(tick-time.Microsecond, time.Microsecond)
	}
	return time.Microsecond
}

// Add numbers and times the next frame, whose other fields must be set. pts and duration are in the stream's time base.
// Add returns the previous frame, which is now complete, or nil.
func (c *Clock) Add(f Frame, pts, duration int64) *Frame {
	before := c.waiting
	if c.stream.IsUntimed {
		pts = astiav.NoPtsValue
	}
	f.HasPTS = pts != astiav.NoPtsValue
	if f.HasPTS {
		f.PTS = c.stream.Span(pts)
	}
	last := time.Duration(-1)
	if before != nil {
		f.Number = before.Number + 1
		last = before.Time
	}
	f.Time = c.timeOf(pts, last)
	if before != nil {
		before.Until = f.Time
	}
	c.waiting = &f
	c.duration = duration
	c.lastPTS = pts
	c.sinceAnchor += c.fields(duration)
	return before
}

// timeOf returns the time of a picture with the given timestamp. The time is always after last, the previous picture's.
func (c *Clock) timeOf(pts int64, last time.Duration) time.Duration {
	now := max(c.anchor+c.stream.Fields(c.sinceAnchor), last+1)
	if pts == astiav.NoPtsValue {
		return now
	}
	if c.origin == astiav.NoPtsValue {
		c.origin, c.originTime = pts, now
	}
	own := c.originTime + c.stream.Span(pts-c.origin)
	switch {
	case own > last:
		now = own
	case c.lastPTS != astiav.NoPtsValue && pts > c.lastPTS: // rising again after a step back, as in joined files
		now = last + max(c.stream.Span(pts-c.lastPTS), 1)
	default:
		return now
	}
	c.anchor, c.sinceAnchor = now, 0
	return now
}

// fields returns the number of fields that a picture is shown for. That is two, except in a raw bitstream with
// pulldown, where it may be three, or a frame may be doubled or tripled.
func (c *Clock) fields(duration int64) int64 {
	const usualFields, maxFields = 2, 6
	if !c.stream.IsUntimed {
		return usualFields
	}
	fields := int64(math.Round(usualFields * c.stream.Span(duration).Seconds() * c.stream.Rate.Float64()))
	if fields < usualFields || fields > maxFields {
		return usualFields
	}
	return fields
}

// Finish returns the last frame, or nil if there is none.
func (c *Clock) Finish() *Frame {
	last := c.waiting
	if last == nil {
		return nil
	}
	c.waiting = nil
	last.IsLast = true
	last.Until = last.Time + c.stream.Fields(c.fields(c.duration))
	if shown := c.stream.Span(c.duration); !c.stream.IsUntimed && shown > c.stream.Span(1) {
		last.Until = last.Time + shown
	}
	return last
}
