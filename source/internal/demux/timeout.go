package demux

import (
	"context"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// interruptGrace is how long FFmpeg gets to notice an interruption, or to end its session with a server. FFmpeg checks
// for an interruption every 100 ms.
const interruptGrace = 250 * time.Millisecond

// call runs a blocking FFmpeg function. For a remote input, the function must return by start + limit.
//
// Some waits cannot be interrupted, such as a DNS lookup. call then returns while the function is still running, and
// the demuxer can only be closed.
func (d *Demuxer) call(start time.Time, limit time.Duration, function func() error) error {
	if d.input.Remote == nil || d.isDownload {
		return function()
	}
	if d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	result := make(chan error, 1)
	go func() { result <- function() }()
	for left := limit - time.Since(start); d.ctx.Err() == nil; {
		select {
		case err := <-result:
			return err
		case <-time.After(left):
			left = d.connection.TakeRetryTime()
			if left == 0 {
				d.cancel(avio.Silence(limit))
			}
		case <-d.ctx.Done():
		}
	}
	select {
	case <-result:
	case <-time.After(interruptGrace):
		d.stuck = result
	}
	return context.Cause(d.ctx)
}

// MinTimeout is the shortest that the default timeout becomes.
const MinTimeout = 2500 * time.Millisecond

// minReadsToAdapt is how many reads must succeed before the read timeout adapts.
const minReadsToAdapt = 10

// adaptiveTimeout shortens the default timeout for a camera that has been answering quickly, so that an outage is
// noticed within seconds.
type adaptiveTimeout struct {
	timeout time.Duration
	// needed counts the waits that must still succeed before the timeout adapts. longest is the longest wait so far.
	needed  int
	longest time.Duration
}

func (t *adaptiveTimeout) waited(took time.Duration) {
	t.needed = max(t.needed-1, 0)
	t.longest = max(t.longest, took)
}

func (t *adaptiveTimeout) limit() time.Duration {
	if t.needed > 0 {
		return t.timeout
	}
	return min(max(3*t.longest, MinTimeout), t.timeout)
}
