package vidinfer

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/vidinfer/vidinfer/pipeline"
)

// batchDeadline is how long a default batch waits for a slow input.
const batchDeadline = 100 * time.Millisecond

// results is what some frames gave.
type results[B any] struct {
	intake
	batches []*B
	release func(*B)
	start   time.Time
}

func (r results[B]) Release() {
	for _, batch := range r.batches {
		r.release(batch)
	}
}

// each stops at the first failure, and then releases all.
func (r results[B]) each(do func(*B) error) error {
	for _, batch := range r.batches {
		if err := do(batch); err != nil {
			r.Release()
			return err
		}
	}
	return nil
}

// lend gives the loop each batch, and reports whether it wants more.
func (s stage[B]) lend(j *job, r results[B], yield func(*B, error) bool) bool {
	defer r.Release()
	for _, stamp := range r.stamps {
		j.watch().Count(stamp.Input, stamp.Dropped, stamp.Received)
	}
	if j.Monitor != nil && s.preview != nil {
		for _, batch := range r.batches {
			s.preview(batch)
		}
	}
	start := time.Now()
	for _, batch := range r.batches {
		if !yield(new(*batch), nil) {
			return false
		}
	}
	j.watch().Stage("output", len(r.stamps), start)
	j.live.settle(len(r.stamps)+len(r.reports), len(r.batches), time.Since(start))
	return true
}

// batching gathers Config.Batch frames, or by default as many as weigh size.
func (j *job) batching(size int, weight func(item) int) pipeline.BatchConfig[item] {
	config := pipeline.BatchConfig[item]{Size: cmp.Or(j.Batch, size), Weight: func(i item) int {
		switch {
		case i.frame == nil:
			return 0
		case j.Batch > 0:
			return 1
		}
		return weight(i)
	}}
	if j.Batch == 0 {
		config.Deadline = batchDeadline
	}
	return config
}

func (j *job) batches(batching pipeline.BatchConfig[item]) pipeline.Stream[pipeline.Items[item]] {
	// Hardware decoders must never stand idle. Software ones share their cores with the kernels, and need only
	// enough room to keep their threads busy.
	if j.device.IsCPU() {
		return pipeline.Batch(j.frames(4), batching)
	}
	return pipeline.Batch(j.frames(autoBatch), batching)
}

// stage is work on batches of frames.
type stage[B any] struct {
	batching pipeline.BatchConfig[item]
	pace     pace
	run      func(pipeline.Stream[pipeline.Items[item]]) pipeline.Stream[results[B]]
	// preview, if not nil, offers a result's frames to the monitor.
	preview func(*B)
}

// onDevice is a stage whose queue borrows its items, and returns without waiting for the device. wait has a goroutine
// of its own, so that the next batch is queued meanwhile.
func onDevice[B any](j *job, name string, batching pipeline.BatchConfig[item], queue func([]item) (results[B], error), wait func(*B) error) stage[B] {
	return stage[B]{batching: batching, pace: pace{depth: 2}, run: func(batches pipeline.Stream[pipeline.Items[item]]) pipeline.Stream[results[B]] {
		queued := pipeline.Map(batches, 1, func(_ context.Context, items pipeline.Items[item]) (results[B], error) {
			defer items.Release()
			start := time.Now()
			r, err := queue(items)
			r.intake, r.start = j.intakeOf(items), start
			return r, err
		})
		return pipeline.Map(queued, 1, func(_ context.Context, r results[B]) (results[B], error) {
			defer j.watch().Stage(name, len(r.stamps), r.start)
			return r, r.each(wait)
		})
	}}
}

// opener makes a job on one device, and returns it with the way to build its stage.
type opener[B any] func(Config) (*job, func() (stage[B], error), error)

// runJob yields what a job's stage gives, on each of its devices.
func runJob[B any](ctx context.Context, config Config, open opener[B]) iter.Seq2[*B, error] {
	run := func(yield func(*B, error) bool) error {
		workers, err := openWorkers(config, open)
		for _, w := range workers {
			defer w.close()
		}
		if err != nil {
			return err
		}
		streams := make([]pipeline.Stream[results[B]], len(workers))
		for i, w := range workers {
			streams[i] = w.run(w.live.join(w.batches(w.stage.batching), w.stage.batching, w.pace))
		}
		for r, err := range pipeline.Merge(streams...).All(ctx) {
			if err != nil {
				return err
			}
			if w := workers[r.seat]; !w.lend(w.job, r, yield) || !finish(w.job, r.reports, yield) {
				return nil
			}
		}
		return nil
	}
	return func(yield func(*B, error) bool) {
		if err := run(yield); err != nil {
			yield(nil, err)
		}
	}
}
