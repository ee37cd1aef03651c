package index

import (
	"math"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Clock numbers and times pictures in the order shown. Where timestamps are missing or stop rising, time goes on by the
// frame rate.
type Clock struct {
	stream *demux.Stream
	// waiting is the last frame, which lacks its Until. duration is how long its packet says that it is shown.
	waiting  *Frame
	duration int64
	// The first timestamp seen is origin, and was given the time originTime.
	origin, lastPTS int64
	originTime      time.Duration
	// Pictures without a usable timestamp are timed from the last one that had one, so that no error adds up.
	anchor      time.Duration
	sinceAnchor int64
}

// NewClock returns one that has seen no picture.
func NewClock(stream *demux.Stream) *Clock {
	return &Clock{stream: stream, origin: astiav.NoPtsValue, lastPTS: astiav.NoPtsValue}
}

// Slack is how far a container may have rounded a time, which is the difference of two rounded timestamps. A time base
// as coarse as the frames rounds nothing.
func Slack(stream *demux.Stream) time.Duration {
	if tick := stream.Span(1); tick <= time.Millisecond {
		return max(tick-time.Microsecond, time.Microsecond)
	}
	return time.Microsecond
}

// Add takes the next picture's timestamp and duration, and the frame with its other fields set. It returns the frame
// before, which is now complete, or nil.
func (c *Clock) Add(f Frame, pts, duration int64) *Frame {
	before := c.waiting
	if c.stream.IsUntimed {
		pts = astiav.NoPtsValue
	}
	if f.HasPTS = pts != astiav.NoPtsValue; f.HasPTS {
		f.PTS = c.stream.Span(pts)
	}
	last := time.Duration(-1)
	if before != nil {
		f.Number, last = before.Number+1, before.Time
	}
	f.Time = c.timeOf(pts, last)
	if before != nil {
		before.Until = f.Time
	}
	c.waiting, c.duration, c.lastPTS = &f, duration, pts
	c.sinceAnchor += c.fields(duration)
	return before
}

func (c *Clock) timeOf(pts int64, last time.Duration) time.Duration {
	now := max(c.anchor+c.stream.Fields(c.sinceAnchor), last+1)
	if pts == astiav.NoPtsValue {
		return now
	}
	if c.origin == astiav.NoPtsValue {
		c.origin, c.originTime = pts, now
	}
	switch own := c.originTime + c.stream.Span(pts-c.origin); {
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

// fields is how many a picture is shown for. In a bare stream with pull-down that may be three, or a frame may be
// doubled or tripled.
func (c *Clock) fields(duration int64) int64 {
	const usual, most = 2, 6
	if !c.stream.IsUntimed {
		return usual
	}
	fields := int64(math.Round(usual * c.stream.Span(duration).Seconds() * c.stream.Rate.Float64()))
	if fields < usual || fields > most {
		return usual
	}
	return fields
}

// Finish returns the last frame, or nil if there is none.
func (c *Clock) Finish() *Frame {
	last := c.waiting
	if last == nil {
		return nil
	}
	c.waiting, last.IsLast = nil, true
	last.Until = last.Time + c.stream.Fields(c.fields(c.duration))
	if shown := c.stream.Span(c.duration); !c.stream.IsUntimed && shown > c.stream.Span(1) {
		last.Until = last.Time + shown
	}
	return last
}
