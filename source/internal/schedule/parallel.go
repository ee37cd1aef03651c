package schedule

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/decode"
)

// maxDepth is the most segments that are queued for each decoder.
const maxDepth = 3

// softwareReadAhead bounds the pictures that software decoders make ahead of their turn.
const softwareReadAhead = 1 << 30

// task is a segment for whichever decoder is free.
type task struct {
	*loadedPlan
	// out is closed after the last output, and failure is then set if the segment has one.
	out     chan Output
	failure error
}

// parallel decodes segments on several decoders at once, and gives their frames in order.
type parallel struct {
	ctx      context.Context
	stop     func()
	session  *Session
	pool     *Pool
	plan     Plan
	workLeft func() int

	workers sync.WaitGroup
	todo    chan *task
	// queued holds the tasks that have yet to be given, in order. ended is what follows them, once that is known.
	queued []*task
	ended  error
	// decoders are the workers', which their pictures need until they are attached.
	decoders []decode.Decoder
	// opening is held from before a new GPU decoder takes a task until it has its memory. The driver opens one at a time,
	// and a task that waited behind several would hold up all that follow.
	opening sync.Mutex
	spare   spare
}

func newParallel(ctx context.Context, s *Session, p Plan, workLeft func() int) *parallel {
	ctx, stop := context.WithCancel(ctx)
	return &parallel{ctx: ctx, stop: stop, session: s, pool: s.pool, plan: p, workLeft: workLeft, todo: make(chan *task, maxDepth*maxParallel)}
}

func (p *parallel) Next() (Output, error) {
	for {
		for p.ended == nil && p.hasRoom() {
			p.ended = p.submit()
		}
		if p.ctx.Err() != nil {
			return Output{}, context.Cause(p.ctx)
		}
		if len(p.queued) == 0 {
			return Output{}, p.ended
		}
		first := p.queued[0]
		if out, more := <-first.out; more {
			return out, nil
		}
		p.queued = p.queued[1:]
		if first.failure != nil {
			return Output{}, first.failure
		}
	}
}

func (p *parallel) share() (decoders, bytes int) {
	if !p.session.onGPU {
		return min(p.session.Decoders, maxParallel), softwareReadAhead
	}
	return p.pool.share()
}

func (p *parallel) hasRoom() bool {
	allowed, _ := p.share()
	return len(p.queued) < p.depth(min(max(len(p.decoders), 1), allowed))
}

// depth is the tasks that may be queued. Some wait their turn, so that a decoder need not stand idle until its pictures
// have been given. More do so where software takes part, whose segments differ more in cost.
func (p *parallel) depth(decoders int) int {
	if p.spare.isRunning.Load() || !p.session.onGPU {
		return maxDepth * decoders
	}
	return decoders + (decoders+1)/2
}

func (p *parallel) submit() error {
	segment, err := p.plan.Next()
	if err != nil {
		return err
	}
	if p.session.maySplit {
		p.considerSpareCores(segment)
	}
	allowed, bytes := p.share()
	if len(p.decoders) < min(allowed, len(p.queued)+1) {
		if err := p.addDecoder(); err != nil && len(p.decoders) == 0 {
			return err
		}
	}
	loaded, err := load(p.ctx, p.plan, segment)
	if err != nil {
		return err
	}
	// A decoder keeps the memory of two segments, or of its share of the queue.
	bytes /= max(2*allowed, p.depth(allowed))
	if p.spare.isRunning.Load() {
		bytes = min(bytes, maxSpareSegmentBytes)
	}
	t := &task{loadedPlan: loaded, out: make(chan Output, min(len(segment.Keep), bytes/max(p.session.frameBytes, 1)))}
	p.queued = append(p.queued, t)
	p.todo <- t
	return nil
}

func (p *parallel) addDecoder() error {
	s := p.session
	if !s.onGPU {
		decoder := decode.Software(s.Stream, s.Threads, s.Software)
		p.decoders = append(p.decoders, decoder)
		p.workers.Go(func() { p.work(decoder, nil, func(time.Duration) bool { return true }) })
		return nil
	}
	count := len(p.decoders)
	if count > 0 && p.pool.Hardware.IdleCount(s.Stream) == 0 && !p.pool.repays(p.pool.costOfAnother(count), p.workLeft()) {
		if !s.MayGrow || count >= p.pool.Engines {
			return nil
		}
		s.MayGrow = false
	}
	decoder, isWarm, err := p.pool.Hardware.Open(s.Stream, decode.Options{Threads: s.Threads})
	if err != nil {
		return err
	}
	p.decoders = append(p.decoders, decoder)
	p.workers.Go(func() {
		opened := func() {}
		if !isWarm {
			p.opening.Lock()
			opened = sync.OnceFunc(p.opening.Unlock)
			defer opened()
		}
		p.work(decoder, opened, func(pace time.Duration) bool {
			p.spare.gpuPace.Store(int64(pace))
			return true
		})
	})
	return nil
}

// work takes tasks until goOn, which is told the time that a packet took in each, says no. For a GPU's decoder, opened is
// called once that has its memory.
func (p *parallel) work(decoder decode.Decoder, opened func(), goOn func(pace time.Duration) bool) {
	for t := range p.todo {
		start, packets := time.Now(), len(t.packets)
		s := newSerial(p.ctx, decoder, t.loadedPlan)
		if opened != nil {
			s.onPicture = func(picture *decode.Picture) {
				picture.Reserve(cap(t.out))
				opened()
				s.onPicture = nil
			}
		}
		t.failure = p.play(s, t)
		if opened != nil {
			opened()
			opened = nil
		}
		s.release()
		t.free()
		close(t.out)
		if !goOn(time.Since(start) / time.Duration(packets)) {
			return
		}
	}
}

func (p *parallel) play(s *serial, t *task) error {
	for p.ctx.Err() == nil {
		out, err := s.Next()
		if errors.Is(err, io.EOF) {
			return s.reset()
		}
		if err != nil {
			return err
		}
		select {
		case t.out <- out:
		case <-p.ctx.Done():
			out.Picture.Release()
		}
	}
	return context.Cause(p.ctx)
}

func (p *parallel) close() {
	p.stop()
	close(p.todo)
	p.workers.Wait()
	for _, t := range p.queued {
		for out := range t.out {
			out.Picture.Release()
		}
	}
	for _, decoder := range p.decoders {
		decoder.Close()
	}
}
