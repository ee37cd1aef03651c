package vidinfer

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/pipeline"
)

// backlog is the most of the loop's time that is let into a job's stages ahead of a live frame.
const backlog = 100 * time.Millisecond

// dispatcher lets live frames into a job's stages only as fast as they come out. So they wait where a newer one can
// replace them, and not between stages. A batch is whatever is waiting. A nil one does nothing.
type dispatcher struct {
	pace

	mu      sync.Mutex
	changed sync.Cond
	// turns holds the inputs that have something waiting, in the order that they are served.
	turns []*liveQueue
	// open counts those that have yet to give their reports. ended is set once no more can come.
	open  int
	ended bool
	// inside holds the items of each batch that has yet to come out.
	inside []int
	// perResult is the time that the loop's body takes, or 0 before its first.
	perResult time.Duration
	// While both wait, batches from files and live ones alternate.
	filesWait, filesNext bool
	// discarded is released on unlocking.
	discarded pipeline.Items[item]
}

// pace is what a dispatcher needs to know of a stage.
type pace struct {
	// depth is the batches that keep it busy.
	depth int
	// eachFrame is set if the loop gets a result for each frame, and not one for each batch.
	eachFrame bool
}

func newDispatcher() *dispatcher {
	d := new(dispatcher)
	d.changed.L = &d.mu
	return d
}

func (d *dispatcher) unlock() {
	discarded := d.discarded
	d.discarded = nil
	d.changed.Broadcast()
	d.mu.Unlock()
	discarded.Release()
}

func (d *dispatcher) add(limit int, stop func()) *liveQueue {
	d.mu.Lock()
	defer d.unlock()
	d.open++
	return &liveQueue{dispatcher: d, limit: limit, stop: stop}
}

func (d *dispatcher) end() {
	if d != nil {
		d.mu.Lock()
		defer d.unlock()
		d.ended = true
	}
}

// close releases what still waits, once the pipeline has stopped.
func (d *dispatcher) close() {
	if d != nil {
		d.mu.Lock()
		defer d.unlock()
		for _, q := range d.turns {
			q.clear()
		}
	}
}

// slow is true where nothing is let in until the loop asks for it.
func (d *dispatcher) slow() bool { return d.perResult > backlog/2 }

// room is how many frames the next batch may have.
func (d *dispatcher) room() int {
	results := 1
	if d.perResult > 0 {
		results = max(int(backlog/d.perResult), 1)
	}
	if len(d.inside) >= min(d.depth, results) {
		return 0
	}
	if !d.eachFrame {
		return math.MaxInt
	}
	for _, items := range d.inside {
		results -= items
	}
	return max(results, 0)
}

// settle hears that some items have come out, and that the loop took so long over their results.
func (d *dispatcher) settle(items, results int, took time.Duration) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.unlock()
	if each := max(took/time.Duration(max(results, 1)), 1); results > 0 && d.perResult == 0 {
		d.perResult = each
	} else if results > 0 {
		d.perResult += (each - d.perResult) / 3
	}
	for ; len(d.inside) > 0 && items >= d.inside[0]; d.inside = d.inside[1:] {
		items -= d.inside[0]
	}
	if len(d.inside) > 0 {
		d.inside[0] -= items
	}
}

// await needs the lock.
func (d *dispatcher) await(ctx context.Context, ready func() bool) error {
	defer context.AfterFunc(ctx, func() {
		d.mu.Lock()
		d.unlock()
	})()
	for ctx.Err() == nil && !ready() {
		d.changed.Wait()
	}
	return context.Cause(ctx)
}

// join adds the live inputs' batches to those from files.
func (d *dispatcher) join(files pipeline.Stream[pipeline.Items[item]], batching pipeline.BatchConfig[item], p pace) pipeline.Stream[pipeline.Items[item]] {
	if d == nil {
		return files
	}
	d.pace = p
	return pipeline.Merge(pipeline.Map(files, 1, d.admit), pipeline.Generate(0, func(ctx context.Context, emit func(pipeline.Items[item]) error) error {
		for {
			batch, err := d.next(ctx, batching)
			if len(batch) == 0 {
				return err
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
	}))
}

// admit holds a batch from files to the same pace, while any input is live.
func (d *dispatcher) admit(ctx context.Context, batch pipeline.Items[item]) (pipeline.Items[item], error) {
	d.mu.Lock()
	defer d.unlock()
	d.filesWait = true
	if err := d.await(ctx, func() bool { return d.open == 0 || d.room() > 0 && (d.filesNext || len(d.turns) == 0) }); err != nil {
		d.discarded = append(d.discarded, batch...)
		return nil, err
	}
	d.inside, d.filesWait, d.filesNext = append(d.inside, len(batch)), false, false
	return batch, nil
}

// next takes a frame from each input in turn. It gives nothing at the end.
func (d *dispatcher) next(ctx context.Context, batching pipeline.BatchConfig[item]) (batch pipeline.Items[item], _ error) {
	d.mu.Lock()
	defer d.unlock()
	ready := func() bool {
		return d.ended && len(d.turns) == 0 || len(d.turns) > 0 && d.room() > 0 && (!d.filesWait || !d.filesNext)
	}
	if err := d.await(ctx, ready); err != nil {
		return nil, err
	}
	for weight, room := 0, d.room(); len(d.turns) > 0 && weight < batching.Size && len(batch) < room; {
		q := d.turns[0]
		i := q.peek()
		if len(batch) > 0 && batching.Fits != nil && !batching.Fits(batch, i) {
			break
		}
		if batch, weight, d.turns = append(batch, i), weight+batching.Weight(i), d.turns[1:]; q.take() {
			d.turns = append(d.turns, q)
		}
	}
	if len(batch) > 0 {
		d.inside, d.filesNext = append(d.inside, len(batch)), true
	}
	return batch, nil
}
