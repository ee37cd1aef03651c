// Package admission lets live frames into a job's stages only as fast as they come out. Frames therefore wait in a
// queue for each input, where a newer frame can replace them, and never grow stale between stages.
//
// Each admitted batch is followed by a flush. The flush reaches the pipeline's end whatever the stages do with the
// frames, and its arrival makes room for another batch.
package admission

import (
	"context"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Controller admits one job's frames. While a live input is open or expected, batches from files alternate with live
// batches. Otherwise the frames of files pass freely.
type Controller struct {
	// OnPassed, if set, hears of each live frame once the consumer has had its results, and when it got the first.
	OnPassed func(stamp interop.Stamp, at time.Time)

	files chan entry
	// changed wakes Feed.
	changed chan struct{}

	mu    sync.Mutex
	pacer pacer
	// turns holds the live queues that have something waiting, in the order in which they are served.
	turns []*Queue
	// openQueues counts the live inputs whose ends have not been admitted.
	openQueues int
	// expected counts the calls of Expect that have not been ended.
	expected int
	// filesNext says whose turn it is when both files and live inputs wait.
	filesNext bool
	// ended is set once no input can give any more.
	ended bool
	// discarded frames are released after the lock, since a release may call a user's function.
	discarded pipeline.Items[*interop.Frame]
}

// entry is a frame or, where frame is nil, the end of an input.
type entry struct {
	frame      *interop.Frame
	endedInput int
}

// New returns a controller in which up to fileBuffer frames of files may wait. Close must follow.
func New(fileBuffer int) *Controller {
	return &Controller{files: make(chan entry, fileBuffer), changed: make(chan struct{}, 1)}
}

// AddStage tells the controller what fills a batch of one of the job's stages, and how many batches keep that stage
// busy. Call it before Feed.
func (c *Controller) AddStage(batching pipeline.BatchConfig[*interop.Frame], depth int) {
	c.pacer.stages = append(c.pacer.stages, batching)
	c.pacer.depth = max(c.pacer.depth, depth)
}

// Expect paces the files for a live input that is still being opened, until done is called. The files would otherwise
// fill every stage in that time, and the input's first frame would grow stale behind them.
func (c *Controller) Expect() (done func()) {
	c.change(func() { c.expected++ })
	return func() { c.change(func() { c.expected-- }) }
}

func (c *Controller) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// change runs do under the lock, and has Feed look again.
func (c *Controller) change(do func()) {
	c.locked(do)
	c.wake()
}

func (c *Controller) locked(do func()) {
	c.mu.Lock()
	do()
	discarded := c.discarded
	c.discarded = nil
	c.mu.Unlock()
	discarded.Release()
}

// SendFile waits until there is room for a file's frame. It owns the frame, also when it fails.
func (c *Controller) SendFile(ctx context.Context, frame *interop.Frame) error {
	err := c.queueFile(ctx, entry{frame: frame})
	if err != nil {
		frame.Release()
	}
	return err
}

// EndFile follows a file's last frame.
func (c *Controller) EndFile(ctx context.Context, input int) error {
	return c.queueFile(ctx, entry{endedInput: input})
}

func (c *Controller) queueFile(ctx context.Context, e entry) error {
	select {
	case c.files <- e:
		c.wake()
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// End says that every input has ended, so that Feed returns once it has sent what waits.
func (c *Controller) End() { c.change(func() { c.ended = true }) }

// Close releases what still waits, once Feed and every input have stopped.
func (c *Controller) Close() {
	c.locked(func() {
		for _, q := range c.turns {
			q.discardAll()
		}
		for len(c.files) > 0 {
			if e := <-c.files; e.frame != nil {
				c.discarded = append(c.discarded, e.frame)
			}
		}
	})
}

// Feed sends the admitted frames and the ends of inputs, until End.
func (c *Controller) Feed(ctx context.Context, out pipeline.Output[*interop.Frame]) error {
	for {
		var (
			next   batch
			isOver bool
		)
		c.locked(func() {
			next = c.nextBatch()
			isOver = c.ended && len(c.turns) == 0 && len(c.files) == 0
		})
		if len(next.entries) > 0 {
			if err := c.send(next, out); err != nil {
				return err
			}
			continue
		}
		if isOver {
			return nil
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// batch is what is admitted at once.
type batch struct {
	entries []entry
	// ticket is nil for frames of files that pass freely.
	ticket *ticket
}

// nextBatch takes whatever is waiting and has room, and needs the lock.
func (c *Controller) nextBatch() batch {
	hasFiles, hasLive := len(c.files) > 0, len(c.turns) > 0
	if c.openQueues == 0 && c.expected == 0 {
		if !hasFiles {
			return batch{}
		}
		c.pacer.sawUnpacedWork = true
		return batch{entries: []entry{<-c.files}}
	}
	if !hasFiles && !hasLive || c.pacer.room() == 0 {
		return batch{}
	}
	takeFiles := hasFiles && (c.filesNext || !hasLive)
	c.filesNext = !takeFiles

	var entries []entry
	for filling := c.pacer.newFilling(); !filling.isFull(); {
		e, found := c.take(takeFiles)
		if !found {
			break
		}
		entries = append(entries, e)
		filling.add(e.frame)
	}
	return batch{entries, c.pacer.admit(entries)}
}

// take removes the next entry of the files, or of the live input whose turn it is.
func (c *Controller) take(fromFiles bool) (e entry, found bool) {
	switch {
	case fromFiles && len(c.files) > 0:
		return <-c.files, true
	case fromFiles || len(c.turns) == 0:
		return entry{}, false
	}
	q := c.turns[0]
	c.turns = c.turns[1:]
	e = q.take()
	switch {
	case e.frame == nil:
		c.openQueues--
	case len(q.waiting) > 0 || q.isClosed:
		c.turns = append(c.turns, q)
	}
	return e, true
}

func (c *Controller) send(b batch, out pipeline.Output[*interop.Frame]) (err error) {
	var live []interop.Stamp
	for _, e := range b.entries {
		switch {
		case e.frame == nil && err == nil:
			err = out.EndInput(e.endedInput)
		case e.frame == nil:
		case err != nil:
			e.frame.Release()
		default:
			if c.OnPassed != nil && !e.frame.Received.IsZero() {
				live = append(live, e.frame.Stamp)
			}
			err = out.Send(e.frame)
		}
	}
	if err != nil || b.ticket == nil {
		return err
	}
	return out.Flush(func(cost pipeline.Cost) {
		c.change(func() { c.pacer.settle(b.ticket, cost) })
		consumedAt := time.Now().Add(-cost.Consumer)
		for _, stamp := range live {
			c.OnPassed(stamp, consumedAt)
		}
	})
}
