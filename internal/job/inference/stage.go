// Package inference is the stage that runs a task's models on a stream of frames, and the stage that tracks what they
// find.
//
//	frames → steps (frames or clips) → batches of the steps that are due → models → results in order
//
// A frame's step may be gated, cut into tiles, or both. A detector's gate and its model take turns in one stage.
package inference

import (
	"cmp"
	"context"
	"time"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/tile"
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
	pace := paceOf(j, models)
	var stepper stepper = newFrameStepper(models.Grid)
	switch clipLength := plan.Spec.ClipLength; {
	case config.Gate:
		gated, err := newFlowStepper(j.Device, models.Grid)
		if err != nil {
			return pipeline.Stream[*infer.Inference]{}, err
		}
		stepper, pace.batching = gated, j.MotionBatching()
	case clipLength > 0:
		stepper = newClipStepper(clipLength, cmp.Or(config.ClipStep, clipLength))
	}
	pace.batching.Deadline = job.BatchDeadline

	made := makeSteps(j.Batches(frames, pace.batching, pace.depth), stepper)
	if config.Gate && plan.Head.Detects() {
		if models.Grid == nil { // one frame's tiles already fill the engine
			made = gatherRounds(made, plan)
		}
		return finish(j, pipeline.Flatten(gateByBoxes(made, config.MaxAge, models, j.Watch)), annotator), nil
	}
	if config.Gate {
		made = gateByMotion(made, config.MaxAge)
	}
	if config.Gate || plan.Spec.ClipLength > 0 {
		made = gather(made, plan.Batch, func(batch steps) int { return len(dueSteps(batch)) })
	}
	inferred := pipeline.Map(made, pace.workers, func(_ context.Context, batch steps) (steps, error) {
		defer j.Watch.Stage("infer", len(dueSteps(batch)), time.Now())
		if err := models.infer(batch); err != nil {
			batch.Release()
			return nil, err
		}
		return batch, nil
	})
	return finish(j, pipeline.Flatten(inferred), annotator), nil
}

// pace says how much work keeps the engine busy.
type pace struct {
	batching job.Batching
	// depth is the number of live batches to admit at once, and workers is the number of batches in the models at once.
	depth, workers int
}

func paceOf(j *job.Job, models *Models) pace {
	plan := models.First.Plan()
	if models.Grid != nil {
		return tiledPace(plan, models.Grid)
	}
	// Besides the engine's requests, one batch is being converted and another is being read back.
	p := pace{batching: job.Batching{Size: max(plan.Batch, j.Batch)}, depth: plan.Requests, workers: plan.Requests + 2}
	// A GPU converts one more batch while the engine is busy. On a CPU that batch would only wait.
	if !j.Device.IsCPU() {
		p.depth++
	}
	return p
}

// tiledPace weighs a frame by its tiles. One batch of frames then fills all the engine's requests by itself, so few
// batches need to be inside at once, however many requests there are.
func tiledPace(plan infer.Plan, grid *tile.Grid) pace {
	// The last run of a batch of frames is short, and a GPU pads it. Among minBatchedRuns runs, that wastes little.
	const minBatchedRuns = 8
	runs := plan.Requests
	if plan.Batch > 1 {
		runs = max(runs, minBatchedRuns)
	}
	// The third worker merges its results while the other two keep the engine busy.
	return pace{batching: job.Batching{Size: runs * plan.Batch, Weight: grid.Runs}, depth: 2, workers: 3}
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

// gather joins batches of steps until their weights add up to size.
func gather(made pipeline.Stream[steps], size int, weight func(steps) int) pipeline.Stream[steps] {
	fits := func(parts pipeline.Items[steps], next steps) bool {
		held := concat(parts)
		return weight(held)+weight(next) <= size && len(held) < maxGathered
	}
	gathered := pipeline.Batch(made, pipeline.BatchConfig[steps]{
		Size: size, Deadline: job.BatchDeadline, Weight: weight, Fits: fits,
	})
	return pipeline.Map(gathered, 1, func(_ context.Context, parts pipeline.Items[steps]) (steps, error) {
		return concat(parts), nil
	})
}
