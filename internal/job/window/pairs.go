package window

import (
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// Pairs are pairs of frames of one size, which one launch can search. They own their frames.
type Pairs []motion.Pair

// Release releases the frames.
func (p Pairs) Release() {
	for _, pair := range p {
		pair.Previous.Release()
		pair.Current.Release()
	}
}

// Estimate queues the search of each pair's current frame against its previous frame.
func (p Pairs) Estimate(estimator *motion.Estimator, search motion.Config) (*motion.Result, error) {
	requests := make([]motion.Request, len(p))
	for i, pair := range p {
		requests[i] = motion.Request{
			Current: motion.Picture{Frame: pair.Current},
			Forward: []motion.Picture{{Frame: pair.Previous}},
		}
	}
	return estimator.Estimate(search, requests...)
}

// Pairer pairs each frame with the frame before it in its input. It holds each open input's last frame.
type Pairer struct {
	last   map[int]*interop.Frame
	losses Losses
}

// NewPairer returns a pairer for one goroutine. Close must follow.
func NewPairer() *Pairer { return &Pairer{last: map[int]*interop.Frame{}, losses: Losses{}} }

// Pair borrows the frames, and returns their pairs in groups of one size. Each input's pairs stay in order. A frame
// after a gap or a change of size ends no pair.
func (p *Pairer) Pair(frames []*interop.Frame) (groups []Pairs) {
	// An input's next pair may not go into a group before that of its last pair.
	lastGroup := map[int]int{}
	for _, frame := range frames {
		previous := p.last[frame.Input]
		p.last[frame.Input] = frame.Retain()
		if previous == nil {
			continue
		}
		if previous.Size() != frame.Size() || GapBetween(previous.Stamp, frame.Stamp) {
			previous.Release()
			continue
		}
		at := lastGroup[frame.Input]
		for at < len(groups) && groups[at][0].Current.Size() != frame.Size() {
			at++
		}
		if at == len(groups) {
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], motion.Pair{Previous: previous, Current: p.losses.RestoreFrame(frame.Retain())})
		lastGroup[frame.Input] = at
	}
	return groups
}

// EndInput releases an input's last frame.
func (p *Pairer) EndInput(input int) {
	if frame := p.last[input]; frame != nil {
		frame.Release()
	}
	delete(p.last, input)
	delete(p.losses, input)
}

// Close ends every input.
func (p *Pairer) Close() {
	for input := range p.last {
		p.EndInput(input)
	}
}
