package schedule

import (
	"context"
	"io"

	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// Plan gives the segments of one reading of an input, and their packets.
type Plan interface {
	// Next returns io.EOF after the last segment. It may let go of the packets of those before.
	Next() (*plan.Segment, error)
	// Packet returns a unit's, which the caller frees. It has no data if the unit is disposable and not wanted.
	Packet(unit int, wanted bool) (index.Packet, error)
}

// indexedPlan follows a whole index.
type indexedPlan struct {
	*index.PacketReader
	picks   func() (plan.Pick, bool)
	planner plan.Planner
}

// Indexed plans for the picks that a function gives in order, until it reports false.
func Indexed(packets *index.PacketReader, picks func() (plan.Pick, bool)) Plan {
	return &indexedPlan{PacketReader: packets, picks: picks}
}

func (p *indexedPlan) Next() (*plan.Segment, error) {
	for pick, more := p.picks(); more; pick, more = p.picks() {
		if segment := p.planner.Add(pick); segment != nil {
			return segment, nil
		}
	}
	if segment := p.planner.Finish(); segment != nil {
		return segment, nil
	}
	return nil, io.EOF
}

// A GOP longer than these is decoded as it is read, so that memory does not grow with it.
const maxSegmentBytes, maxSegmentUnits = 128 << 20, 4096

// streamingPlan follows an index while that is being built, so that reading need not wait for a scan.
type streamingPlan struct {
	*index.Scanner
	selector *plan.Selector
	planner  plan.Planner
	progress plan.Progress
	isPrompt bool
	ended    error
}

// Streaming plans for what a selector takes of a scanner's frames. A prompt plan does not wait for the end of a GOP,
// which on a pipe may be long in coming.
func Streaming(scanner *index.Scanner, selector *plan.Selector, isPrompt bool) Plan {
	return &streamingPlan{Scanner: scanner, selector: selector, isPrompt: isPrompt}
}

func (p *streamingPlan) Next() (*plan.Segment, error) {
	for p.ended == nil {
		p.Release(p.planner.FirstNeeded(p.progress))
		if segment := p.advance(); segment != nil {
			return segment, nil
		}
	}
	if segment := p.planner.Finish(); segment != nil {
		return segment, nil
	}
	return nil, p.ended
}

// advance takes one more frame, and returns any segment that is then ready.
func (p *streamingPlan) advance() *plan.Segment {
	if p.selector.Done() {
		p.ended = io.EOF
		return nil
	}
	frame, err := p.Scanner.Next()
	if p.ended = err; err != nil {
		return nil
	}
	p.progress = plan.Progress{Entry: frame.Entry, Settled: p.Settled()}
	if repeats := p.selector.Take(frame); repeats > 0 {
		if segment := p.planner.Add(plan.Pick{Frame: frame, Repeats: repeats}); segment != nil {
			return segment
		}
	}
	if segment := p.planner.Settle(p.progress); segment != nil {
		return segment
	}
	packets, bytes := p.Held()
	if isFull := packets > maxSegmentUnits || bytes > maxSegmentBytes; isFull || p.isPrompt {
		return p.planner.Cut(p.progress, isFull)
	}
	return nil
}

// loadedPlan is one segment with its packets, for another goroutine.
type loadedPlan struct {
	ctx     context.Context
	segment *plan.Segment
	// packets has one for each unit from the segment's entry on.
	packets []index.Packet
	begun   bool
}

func load(ctx context.Context, from Plan, segment *plan.Segment) (*loadedPlan, error) {
	p, wanted := &loadedPlan{ctx: ctx, segment: segment}, map[int]bool{}
	for _, pick := range segment.Keep {
		wanted[pick.FirstUnit] = true
	}
	for unit := segment.Entry; unit <= segment.Last; unit++ {
		packet, err := from.Packet(unit, wanted[unit])
		if err != nil {
			p.free()
			return nil, err
		}
		p.packets = append(p.packets, packet)
	}
	return p, nil
}

func (p *loadedPlan) Next() (*plan.Segment, error) {
	if p.begun {
		return nil, io.EOF
	}
	p.begun = true
	return p.segment, nil
}

func (p *loadedPlan) Packet(unit int, _ bool) (index.Packet, error) {
	if p.ctx.Err() != nil {
		return index.Packet{}, context.Cause(p.ctx)
	}
	at := unit - p.segment.Entry
	packet := p.packets[at]
	p.packets[at] = index.Packet{}
	return packet, nil
}

func (p *loadedPlan) free() {
	for _, packet := range p.packets {
		if packet.Packet != nil {
			packet.Free()
		}
	}
	p.packets = nil
}
