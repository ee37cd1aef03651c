package schedule

import (
	"context"
	"io"

	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// Plan supplies the segments of one reading of an input, and their packets.
type Plan interface {
	// Next returns the next segment, or io.EOF after the last. It may release the packets of earlier segments.
	Next() (*plan.Segment, error)
	// Packet returns a unit's packet, which the caller must free. For a disposable unit that is not wanted, it returns a
	// Packet without data.
	Packet(unit int, wanted bool) (index.Packet, error)
}

// indexedPlan follows a whole index.
type indexedPlan struct {
	*index.PacketReader
	picks   func() (plan.Pick, bool)
	planner plan.Planner
}

// Indexed returns a plan for the frames that picks yields, in display order, until it reports false.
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

// A GOP that exceeds maxSegmentBytes or maxSegmentUnits is decoded while it is read, so that memory does not grow with
// the GOP's length.
const maxSegmentBytes, maxSegmentUnits = 128 << 20, 4096

// streamingPlan follows an index that is still being built, so that reading need not wait for a scan.
type streamingPlan struct {
	*index.Scanner
	selector *plan.Selector
	planner  plan.Planner
	progress plan.Progress
	isPrompt bool
	ended    error
}

// Streaming returns a plan for the frames that a selector takes from a scanner. If isPrompt is set, the plan does not
// wait for the end of a GOP, which may take long to arrive on a pipe.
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
	if err != nil {
		p.ended = err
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

// loadedPlan is one segment with its packets already read, so that another goroutine can decode it.
type loadedPlan struct {
	ctx     context.Context
	segment *plan.Segment
	// packets has a packet for each unit from the segment's entry on.
	packets []index.Packet
	begun   bool
}

func load(ctx context.Context, from Plan, segment *plan.Segment) (*loadedPlan, error) {
	p := &loadedPlan{ctx: ctx, segment: segment}
	wanted := map[int]bool{}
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
