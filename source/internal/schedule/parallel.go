package schedule

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/decode"
)

// maxDepth bounds the segments that are queued for each decoder.
const maxDepth = 3

// softwareReadAhead bounds the bytes of the pictures that software decoders decode ahead of their turn.
const softwareReadAhead = 1 << 30

// unorderedReadAhead bounds the pictures that a decoder decodes ahead where they need not wait for their turn.
const unorderedReadAhead = 2

// task is a segment for whichever decoder is free.
type task struct {
	*loadedPlan
	// out is closed after the segment's last output. failure may be read after that, and is nil on success.
	out     chan Output
	failure error
}

// parallel decodes segments on several decoders at once. It returns their frames in order, unless the request has
// AnyOrder.
type parallel struct {
	ctx      context.Context
	stop     func()
	session  *Session
	pool     *Pool
	plan     Plan
	workLeft func() int

	workers sync.WaitGroup
	todo    chan *task
	// queued holds the tasks whose outputs have not all been returned, in order. ended is the error that follows them,
	// once it is known.
	queued []*task
	ended  error
	// isUnordered is set once a request with AnyOrder has had its first picture.
	isUnordered bool
	// decoders holds the workers' decoders. They stay open until close, because a picture needs its decoder until it is
	// attached.
	decoders []decode.Decoder
	// opening is held from before a new hardware decoder takes its first task until the decoder has its memory. The driver
	// opens decoders one at a time. A task whose decoder waited behind several others would hold up all later tasks.
	opening sync.Mutex
	spare   spare
}

func newParallel(ctx context.Context, s *Session, p Plan, workLeft func() int) *parallel {
	ctx, stop := context.WithCancel(ctx)
	return &parallel{
		ctx: ctx, stop: stop, session: s, pool: s.pool, plan: p, workLeft: workLeft,
		todo: make(chan *task, maxDepth*maxParallel),
	}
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
		place, out, more := p.receive()
		if more {
			p.isUnordered = p.isUnordered || p.session.AnyOrder && out.Picture != nil
			return out, nil
		}
		finished := p.queued[place]
		p.queued = slices.Delete(p.queued, place, place+1)
		if finished.failure != nil {
			return Output{}, finished.failure
		}
	}
}

// receive waits for the first queued task, or for any if the order is free. It returns that task's place in the queue
// and its next output. more is false if the task has ended.
func (p *parallel) receive() (place int, out Output, more bool) {
	if !p.isUnordered {
		out, more = <-p.queued[0].out
		return 0, out, more
	}
	cases := make([]reflect.SelectCase, len(p.queued))
	for i, t := range p.queued {
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(t.out)}
	}
	place, value, more := reflect.Select(cases)
	out, _ = reflect.TypeAssert[Output](value)
	return place, out, more
}

func (p *parallel) share() (decoders, bytes int) {
	if !p.session.onGPU {
		return min(p.session.Decoders, maxParallel), softwareReadAhead
	}
	decoders, bytes = p.pool.share()
	if p.session.SavesMemory {
		decoders = min(decoders, p.pool.Engines)
	}
	return decoders, bytes
}

func (p *parallel) hasRoom() bool {
	allowed, _ := p.share()
	return len(p.queued) < p.depth(min(max(len(p.decoders), 1), allowed))
}

// depth returns how many tasks may be queued. There are more tasks than decoders, so that a decoder need not idle until
// its pictures have been consumed. The queue is deeper when software takes part, because segments then differ more in
// cost.
func (p *parallel) depth(decoders int) int {
	if p.spare.isRunning.Load() || !p.session.onGPU {
		return maxDepth * decoders
	}
	return decoders + (decoders+1)/2
}

// submit queues the plan's next segment, and adds a decoder if the session may have another.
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
	// A decoder keeps the memory of two segments, or of its share of the queue if that is more.
	bytes /= max(2*allowed, p.depth(allowed))
	if p.spare.isRunning.Load() {
		bytes = min(bytes, maxSpareSegmentBytes)
	}
	picturesAhead := min(len(segment.Keep), bytes/max(p.session.frameBytes, 1))
	if p.session.AnyOrder {
		picturesAhead = min(picturesAhead, unorderedReadAhead)
	}
	t := &task{loadedPlan: loaded, out: make(chan Output, picturesAhead)}
	p.queued = append(p.queued, t)
	p.todo <- t
	return nil
}

// addDecoder starts another worker. It does nothing if that needs a new hardware decoder whose opening would not pay
// off.
func (p *parallel) addDecoder() error {
	s := p.session
	if !s.onGPU {
		decoder := decode.Software(s.Stream, s.Threads, s.Software)
		p.decoders = append(p.decoders, decoder)
		p.workers.Go(func() { p.work(decoder, nil, func(time.Duration) bool { return true }) })
		return nil
	}
	count := len(p.decoders)
	needsOpening := count > 0 && p.pool.Hardware.IdleCount(s.Stream) == 0
	if needsOpening && !p.pool.paysOff(p.pool.costOfAnother(count), p.workLeft()) {
		if !s.MayGrow || count >= p.pool.Engines {
			return nil
		}
		s.MayGrow = false
	}
	decoder, isWarm, err := p.pool.Hardware.Open(s.Stream, s.decoderOptions(s.Threads))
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

// work decodes tasks on one decoder. After each task it calls keepGoing with the mean time for a packet, and stops if
// keepGoing returns false. opened is nil for a software decoder. For a hardware decoder, it is called once the decoder
// has its memory.
func (p *parallel) work(decoder decode.Decoder, opened func(), keepGoing func(pace time.Duration) bool) {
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
		t.failure = p.runTask(s, t)
		if opened != nil {
			opened()
			opened = nil
		}
		s.release()
		t.free()
		close(t.out)
		if !keepGoing(time.Since(start) / time.Duration(packets)) {
			return
		}
	}
}

// runTask decodes a task, and sends its outputs to the task's channel.
func (p *parallel) runTask(s *serial, t *task) error {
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
