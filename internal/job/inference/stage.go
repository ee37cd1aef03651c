// Package inference is the stage that runs a task's models on a stream of frames, and the stage that tracks what they
// find.
//
//	frames → steps (single frames, gated frames or clips) → batches of the steps that are due → models → results in order
package inference

import (
	"cmp"
	"context"
	"time"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// maxGathered bounds the steps that are held while a batch is gathered from the few that are due.
const maxGathered = 128

// Config says how frames become steps.
type Config struct {
	Gate   bool
	MaxAge time.Duration
	// ClipStep defaults to the clip's length.
	ClipStep int
}

// Stage joins the stages that run the models. The job's device is open.
func Stage(j *job.Job, frames job.Frames, models *Models, config Config, annotator *job.Annotator,
) (pipeline.Stream[*infer.Inference], error) {
	plan := models.First.Plan()
	batching := job.Batching{Size: max(plan.Batch, j.Batch)}
	var stepper stepper = newFrameStepper()
	switch clipLength := plan.Spec.ClipLength; {
	case config.Gate:
		gated, err := newGateStepper(j.Device, config.MaxAge)
		if err != nil {
			return pipeline.Stream[*infer.Inference]{}, err
		}
		stepper, batching = gated, j.MotionBatching()
	case clipLength > 0:
		stepper = newClipStepper(clipLength, cmp.Or(config.ClipStep, clipLength))
	}
	batching.Deadline = job.BatchDeadline
	// A GPU converts one more batch while the engine is busy. On a CPU that batch would only wait.
	depth := plan.Requests
	if !j.Device.IsCPU() {
		depth++
	}

	made := makeSteps(j.Batches(frames, batching, depth), stepper)
	if config.Gate || plan.Spec.ClipLength > 0 {
		made = gatherDue(made, plan.Batch)
	}
	// Besides the engine's requests, one batch is being converted and another is being read back.
	inferred := pipeline.Map(made, plan.Requests+2, func(_ context.Context, batch steps) (steps, error) {
		defer j.Watch.Stage("infer", countDue(batch), time.Now())
		if err := models.infer(batch); err != nil {
			batch.Release()
			return nil, err
		}
		return batch, nil
	})
	return finish(j, pipeline.Flatten(inferred), annotator), nil
}

func makeSteps(batches pipeline.Stream[job.FrameBatch], s stepper) pipeline.Stream[steps] {
	emitAny := func(batch steps, emit func(steps) error) error {
		if len(batch) == 0 {
			return nil
		}
		return emit(batch)
	}
	return pipeline.Process(batches, pipeline.Processor[job.FrameBatch, steps]{
		Item: func(_ context.Context, frames job.FrameBatch, emit func(steps) error) error {
			batch, err := s.add(frames)
			frames.Release()
			if err != nil {
				return err
			}
			return emitAny(batch, emit)
		},
		InputEnded: func(input int, emit func(steps) error) error { return emitAny(s.endInput(input), emit) },
		Close:      s.close,
	})
}

// gatherDue joins batches of steps until they fill the model's batch.
func gatherDue(made pipeline.Stream[steps], size int) pipeline.Stream[steps] {
	fits := func(parts pipeline.Items[steps], next steps) bool {
		held := concat(parts)
		return countDue(held)+countDue(next) <= size && len(held) < maxGathered
	}
	gathered := pipeline.Batch(made, pipeline.BatchConfig[steps]{
		Size: size, Deadline: job.BatchDeadline, Weight: countDue, Fits: fits,
	})
	return pipeline.Map(gathered, 1, func(_ context.Context, parts pipeline.Items[steps]) (steps, error) {
		return concat(parts), nil
	})
}
