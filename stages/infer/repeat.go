package infer

import (
	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Repeat measures the engine alone, for benchmarks. It converts the first batch of the frames, and runs the model on
// that batch until more returns false, with as many runs at once as the engine takes. more is called from several
// goroutines, with the number of frames that have just been done.
func (r *Runner) Repeat(frames []*interop.Frame, more func(done int) bool) error {
	batches, err := r.split(frames)
	if err != nil || len(batches) == 0 {
		return err
	}
	var group errgroup.Group
	for range cap(r.loaded.requests) {
		group.Go(func() error { return r.repeat(batches[0], more) })
	}
	return group.Wait()
}

func (r *Runner) repeat(b batch, more func(done int) bool) error {
	input, err := r.convert(b)
	if err != nil {
		return err
	}
	defer input.Release()
	for done := 0; more(done); done = input.Shape()[0] * r.clipLength() {
		outputs, err := r.run(input, b.size())
		if err != nil {
			return err
		}
		pipeline.Items[*interop.Tensor](outputs.Tensors).Release()
	}
	return nil
}
