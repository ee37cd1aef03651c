package live

import (
	"context"
	"time"
)

// Pacer plays what can be read faster than it was filmed.
type Pacer struct {
	bursts bool
	// usual is the step where timestamps stand still.
	usual time.Duration
	at    time.Time
	last  time.Duration
}

// Due returns when to give out what has that timestamp.
func (p *Pacer) Due(timestamp time.Duration) time.Time {
	const longestStep = 10 * time.Second
	step, now := timestamp-p.last, time.Now()
	if p.last = timestamp; step < 0 || step > longestStep {
		step = 0
	} else if step == 0 {
		step = p.usual
	}
	if p.bursts {
		step = time.Duration(float64(step) / catchUpSpeed)
	}
	if first := p.at.IsZero(); first || p.bursts && p.at.Add(step).Before(now) {
		p.at, step = now, 0
	}
	p.at = p.at.Add(step)
	return p.at
}

// Sleep reports whether the context outlasted it.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
