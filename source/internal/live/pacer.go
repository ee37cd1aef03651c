package live

import (
	"context"
	"time"
)

// Pacer times the playback of an input that can be read faster than real time.
type Pacer struct {
	// bursts is set for a playlist, whose packets arrive a segment at a time.
	bursts bool
	// defaultStep is the step to take when a timestamp does not advance.
	defaultStep time.Duration
	// at is when the previous item was due, and last is its timestamp.
	at   time.Time
	last time.Duration
}

// Due returns when the item with the given timestamp should be emitted.
func (p *Pacer) Due(timestamp time.Duration) time.Time {
	const maxStep = 10 * time.Second
	now := time.Now()
	step := timestamp - p.last
	p.last = timestamp
	if step < 0 || step > maxStep {
		step = 0
	} else if step == 0 {
		step = p.defaultStep
	}
	if p.bursts {
		step = time.Duration(float64(step) / catchUpSpeed)
	}
	isLate := p.bursts && p.at.Add(step).Before(now)
	if p.at.IsZero() || isLate {
		p.at = now
		return p.at
	}
	p.at = p.at.Add(step)
	return p.at
}

// Sleep waits for the duration, or until the context ends. It reports whether the context is still alive.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
