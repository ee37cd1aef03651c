package job

import (
	"context"

	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

type (
	// Frames is a stream of frames.
	Frames = pipeline.Stream[*interop.Frame]
	// FrameBatch owns its frames.
	FrameBatch = pipeline.Items[*interop.Frame]
)

// Frames is the stream at the start of every graph. The job must be open by the time that the stream is built.
func (j *Job) Frames() Frames {
	placeholder := pipeline.Generate(0, func(context.Context, func(*interop.Frame) error) error { return nil })
	return pipeline.Late(placeholder, func(Frames) (Frames, error) {
		if j.admission != nil { // it has the buffer, where frames can still be replaced
			return pipeline.GenerateMarked(0, j.read), nil
		}
		return pipeline.GenerateMarked(j.frameBuffer(), j.read), nil
	})
}

// frameBuffer is the number of decoded frames that may wait for the stages. Hardware decoders must never stand idle.
// Software decoders share their cores with the kernels, and need only enough room to keep their threads busy.
func (j *Job) frameBuffer() int {
	if j.Device.IsCPU() {
		return 4
	}
	return 32
}

func (j *Job) read(ctx context.Context, out pipeline.Output[*interop.Frame]) error {
	if j.admission != nil && j.Watch != nil {
		j.admission.OnPassed = j.Watch.Count
	}
	return schedule.Run(ctx, parent{j}, schedule.Config{
		Inputs: j.Inputs, Shard: j.Shard, Roster: j.Roster, Jobs: j.FilesAtOnce(), Limit: j.Source.Limit,
		Admission: j.admission,
	}, out)
}

// Batches gathers frames for a stage that depth batches keep busy. Live frames are admitted to suit that stage.
func (j *Job) Batches(frames Frames, config Batching, depth int) pipeline.Stream[FrameBatch] {
	if j.admission != nil {
		j.admission.AddStage(config, depth)
	}
	return pipeline.Batch(frames, config)
}

// parent is the job, as its scheduler sees it.
type parent struct{ *Job }

func (p parent) MayBeLive(in source.Input) bool { return p.Source.MayBeLive(in) }

func (p parent) Removed(name string) { p.Watch.Forget(name) }

func (p parent) Skip(index int, in source.Input) bool {
	if p.ShouldSkip == nil || !p.ShouldSkip(index) {
		return false
	}
	r := p.newReading(index, in)
	r.outcome.Skipped = true
	p.register(r)
	return true
}

func (p parent) Open(ctx context.Context, index int, in source.Input, stop context.CancelCauseFunc) schedule.Reading {
	r := p.OpenInput(ctx, index, in)
	r.stop = stop
	p.register(r)
	return r
}
