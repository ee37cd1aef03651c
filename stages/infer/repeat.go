package infer

import (
	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/interop"
)

// Repeat has the engine alone run some frames' first batch, as many times at once as it likes, for as long as more
// returns true. It is for benchmarks. more is called from several goroutines, with the frames that were just done.
func (r *Runner) Repeat(frames []*interop.Frame, more func(done int) bool) error {
	runs, err := r.split(frames)
	if err != nil || len(runs) == 0 {
		return err
	}
	var group errgroup.Group
	for range cap(r.requests) {
		group.Go(func() error { return r.repeat(runs[0], more) })
	}
	return group.Wait()
}

func (r *Runner) repeat(run run, more func(int) bool) error {
	input, err := r.convert(run)
	if err != nil {
		return err
	}
	defer input.Release()
	tensors, err := r.newOutputs(input.Device(), run.size())
	defer tensors.Release()
	for done := 0; err == nil && more(done); done = input.Shape()[0] * max(run.spec.ClipLength, 1) {
		if tensors != nil {
			err = r.session.(DeviceSession).RunInto(input, tensors)
		} else {
			_, err = r.session.Run(input)
		}
	}
	return err
}
