package vidinfer

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// A default batch of pairs holds about this many pixels. Each input in a batch has its last picture prepared
// again, so larger batches waste less.
const gpuMotionPixels, cpuMotionPixels = 64 * 1920 * 1088, 8 * 1920 * 1088

// MotionBatch is the motion of some pairs of pictures of one size. Its tensors and frames are released when the
// loop's body ends, unless they are retained.
type MotionBatch struct {
	// Result is on the device, with a field for each pair.
	Result *motion.Result
	// Pairs describes each field. Inputs may interleave, each in its own order.
	Pairs []motion.Pair
}

func (b *MotionBatch) release() {
	if b.Result != nil {
		b.Result.Release()
	}
	for _, pair := range b.Pairs {
		pair.Previous.Release()
		pair.Current.Release()
	}
}

// Motion decodes the inputs and yields the motion from each selected frame to the next. A change of size or a gap
// starts afresh. Interlaced pictures are read by their first field unless the config says otherwise. A single picture
// fails. Other errors are as in [Tensors].
func Motion(ctx context.Context, inputs []source.Input, search motion.Config, config Config) iter.Seq2[*MotionBatch, error] {
	return runJob(ctx, config, openMotion(inputs, search))
}

func openMotion(inputs []source.Input, search motion.Config) opener[MotionBatch] {
	return func(config Config) (*job, func() (stage[MotionBatch], error), error) {
		config.Source.Fields = cmp.Or(config.Source.Fields, source.FirstField)
		j, err := newJob(inputs, config, search.Validate())
		if err == nil {
			j.needs = needs{pairs: true}
		}
		return j, func() (stage[MotionBatch], error) { return j.motionStage(search) }, err
	}
}

// pairer makes frames into pairs. It holds each open input's last frame.
type pairer struct {
	last map[int]*interop.Frame
	// unpaired, if not nil, holds the losses of the frames that ended no pair, for the next pair to tell of.
	unpaired map[int]losses
}

func newPairer(j *job) *pairer {
	p := &pairer{last: map[int]*interop.Frame{}}
	j.cleanup = append(j.cleanup, func() {
		for input := range p.last {
			p.forget(input)
		}
	})
	return p
}

func (p *pairer) forget(input int) {
	if frame := p.last[input]; frame != nil {
		frame.Release()
		delete(p.last, input)
	}
}

// pair sorts frames into batches of one size each, keeping each input's order.
func (p *pairer) pair(items []item) results[MotionBatch] {
	r := results[MotionBatch]{release: (*MotionBatch).release}
	earliest := map[int]int{}
	for _, i := range items {
		if i.frame == nil {
			p.forget(i.report.Input)
			delete(p.unpaired, i.report.Input)
			continue
		}
		input, size := i.frame.Input, i.frame.Size()
		lost := p.unpaired[input]
		lost.add(i.frame)
		if previous := p.last[input]; previous != nil && previous.Size() == size && !i.frame.Gap {
			from := earliest[input]
			at := from + slices.IndexFunc(r.batches[from:], func(b *MotionBatch) bool { return b.Pairs[0].Current.Size() == size })
			if at < from {
				at, r.batches = len(r.batches), append(r.batches, new(MotionBatch))
			}
			earliest[input] = at
			r.batches[at].Pairs = append(r.batches[at].Pairs, motion.Pair{Previous: previous.Retain(), Current: lost.settle(i.frame)})
		}
		if p.unpaired != nil {
			p.unpaired[input] = lost
		}
		p.forget(input)
		p.last[input] = i.frame.Retain()
	}
	return r
}

func (b *MotionBatch) estimate(estimator *motion.Estimator, search motion.Config) (err error) {
	requests := make([]motion.Request, len(b.Pairs))
	for i, pair := range b.Pairs {
		requests[i] = motion.Request{Current: motion.Picture{Frame: pair.Current}, Forward: []motion.Picture{{Frame: pair.Previous}}}
	}
	b.Result, err = estimator.Estimate(search, requests...)
	return err
}

func (b *MotionBatch) wait(search motion.Config) error {
	if search.NoScenes {
		return b.Result.Forward.Wait()
	}
	scenes, err := b.Result.Scenes()
	for i, scene := range scenes {
		b.Pairs[i].Scene = scene
	}
	return err
}

func (j *job) motionBatching() pipeline.BatchConfig[item] {
	const mostPairs = 64
	limit := gpuMotionPixels
	if j.device.IsCPU() {
		limit = cpuMotionPixels
	}
	config := j.batching(mostPairs, func(i item) int { return compute.CeilDiv(mostPairs*i.frame.Size().X*i.frame.Size().Y, limit) })
	config.Size = min(config.Size, motion.MaxRequests)
	return config
}

func (j *job) motionStage(search motion.Config) (stage[MotionBatch], error) {
	estimator, err := motion.New(j.device)
	p := newPairer(j)
	p.unpaired = map[int]losses{}
	queue := func(items []item) (results[MotionBatch], error) {
		r := p.pair(items)
		return r, r.each(func(b *MotionBatch) error { return b.estimate(estimator, search) })
	}
	s := onDevice(j, "motion", j.motionBatching(), queue, func(b *MotionBatch) error { return b.wait(search) })
	s.preview = func(b *MotionBatch) {
		for i, pair := range b.Pairs {
			j.preview(pair.Current, func(c *sink.Canvas) { _ = c.Motion(b.Result, i, search.Block, pair.Scene) })
		}
	}
	return s, err
}
