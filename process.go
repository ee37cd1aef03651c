package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// clipsAtOnce is how many videos [Process] reads at once by default. It is low because a tensor may take gigabytes,
// and a long video is split among the decoders anyway.
const clipsAtOnce = 4

// Process yields the inputs as a processor's model wants them. It is [Tensors], unless the processor
// [Processor.TakesClips]. Each batch is then one whole input, as [Sampler.Read] gives it, and the batches are in the
// order of the inputs. Such a job reads files on one device, and has no use for a config's Batch, Roster and OnFrame.
func Process(ctx context.Context, inputs []source.Input, processor Processor, config Config) iter.Seq2[*Batch, error] {
	if !processor.TakesClips() {
		return Tensors(ctx, inputs, processor.Spec, config)
	}
	return func(yield func(*Batch, error) bool) {
		loop := clipLoop{inputs: inputs, processor: processor, config: config, yield: yield}
		if err := loop.run(ctx); err != nil && !errors.Is(err, errLoopLeft) {
			yield(nil, err)
		}
	}
}

// clipLoop is one call of Process that makes a clip of each input.
type clipLoop struct {
	inputs    []source.Input
	processor Processor
	config    Config
	yield     func(*Batch, error) bool

	sampler *Sampler
	// reported counts the inputs whose reports have been given.
	reported int
}

// clipItem lets a pipeline that stops early release a clip.
type clipItem ClipResult

func (c clipItem) Release() {
	if c.Batch != nil {
		c.Batch.Release()
	}
}

func (l *clipLoop) run(ctx context.Context) (err error) {
	if err := l.processor.Spec.Validate(); err != nil {
		return err
	}
	if l.sampler, err = NewSampler(l.config); err != nil {
		return err
	}
	defer l.sampler.Close()
	if l.config.Monitor != nil {
		l.sampler.core.Watch = l.config.Monitor.watch
	}
	places := pipeline.Generate(0, func(_ context.Context, emit func(int) error) (err error) {
		for place := 0; place < len(l.inputs) && err == nil; place++ {
			err = emit(place)
		}
		return err
	})
	atOnce := cmp.Or(l.config.Jobs, min(l.sampler.core.FilesAtOnce(), clipsAtOnce))
	err = pipeline.Map(places, atOnce, l.read).Run(ctx, l.lend, nil)
	for place := l.reported; place < len(l.inputs); place++ {
		name := l.inputs[place].Source()
		l.report(reportOf(job.Outcome{Source: name, Input: place, Skipped: true, Stopped: true, Err: err}))
	}
	return err
}

func (l *clipLoop) read(ctx context.Context, place int) (clipItem, error) {
	in := l.inputs[place]
	if l.config.Skip != nil && l.config.Skip(place) {
		return clipItem{Report: reportOf(job.Outcome{Source: in.Source(), Input: place, Skipped: true})}, nil
	}
	watched := l.sampler.core.Watch.Add(place, in.Source())
	batch, report, err := l.sampler.readWhole(ctx, place, Clip{Input: in, Choose: l.processor.Choose}, l.processor.Spec)
	if err == nil {
		watched.Flow(report.Route.String())
		for _, row := range batch.Rows {
			l.sampler.core.Watch.Count(row.Stamp, time.Now())
		}
	}
	watched.End(false, err)
	if err != nil && ctx.Err() != nil {
		return clipItem{}, context.Cause(ctx)
	}
	return clipItem{Batch: batch, Report: report, Err: err}, nil
}

// lend gives the loop's body a clip, or its input's failure.
func (l *clipLoop) lend(clip clipItem) error {
	defer clip.Release()
	if clip.Batch != nil && !l.yield(clip.Batch, nil) {
		return errLoopLeft
	}
	l.report(clip.Report)
	if clip.Err != nil && !l.yield(nil, clip.Err) {
		return errLoopLeft
	}
	return nil
}

func (l *clipLoop) report(report Report) {
	l.reported++
	if l.config.OnDone != nil {
		l.config.OnDone(report)
	}
}
