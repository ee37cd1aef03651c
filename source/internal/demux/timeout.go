package demux

import (
	"context"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// grace is how long FFmpeg gets to obey an interruption, or to take leave of a server. It looks every 100 ms.
const grace = 250 * time.Millisecond

// call runs a function of FFmpeg's, which for a remote input has until the limit after start. Some waits cannot be
// interrupted, such as that for a name server. Then the function is left behind, with all that it uses, and the
// demuxer is good only for closing.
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
			if left = d.connection.TakeRetryTime(); left == 0 {
				d.cancel(avio.Silence(limit))
			}
		case <-d.ctx.Done():
		}
	}
	select {
	case <-result:
	case <-time.After(grace):
		d.stuck = result
	}
	return context.Cause(d.ctx)
}

// MinTimeout is the least that the default timeout adapts to.
const MinTimeout = 2500 * time.Millisecond

const readsToJudgeBy = 10

// adaptiveTimeout shortens the default timeout for a camera that has shown how quick it is, so that its silence is
// noticed in seconds.
type adaptiveTimeout struct {
	timeout time.Duration
	// The camera is judged once so many more waits have ended well. longest is the longest of them.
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
