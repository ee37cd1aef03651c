package inference

import (
	"context"
	"time"

	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gates holds the gate of each open input, for one goroutine.
type gates struct {
	maxAge  time.Duration
	byInput map[int]*track.Gate
}

func newGates(maxAge time.Duration) gates { return gates{maxAge, map[int]*track.Gate{}} }

// decide has a step's gate say whether the step is due, and which of its tiles are.
func (g gates) decide(s *step) {
	gate := g.byInput[s.Frame.Input]
	if gate == nil {
		gate = &track.Gate{MaxAge: g.maxAge}
		g.byInput[s.Frame.Input] = gate
	}
	if s.tiling != nil && len(s.tiling.tiles) > 0 {
		s.tiling.due = gate.DueTiles(s.Frame, s.flow, s.tiling.tiles)
		s.Inferred = s.tiling.due != nil
	} else {
		s.Inferred = gate.Due(s.Frame, s.flow)
	}
}

// stage calls do with each batch in turn, and drops an input's gate at the input's end.
func (g gates) stage(in pipeline.Stream[steps], do func(context.Context, steps) error) pipeline.Stream[steps] {
	return pipeline.Process(in, pipeline.Processor[steps, steps]{
		Item: func(ctx context.Context, batch steps, emit func(steps) error) error {
			if err := do(ctx, batch); err != nil {
				batch.Release()
				return err
			}
			return emit(batch)
		},
		InputEnded: func(input int, _ func(steps) error) error {
			delete(g.byInput, input)
			return nil
		},
	})
}

// gateByMotion says which steps are due, for a model that gives no boxes. The model can then run in a later stage.
func gateByMotion(in pipeline.Stream[steps], maxAge time.Duration) pipeline.Stream[steps] {
	g := newGates(maxAge)
	return g.stage(in, func(_ context.Context, batch steps) error {
		for _, s := range batch {
			g.decide(s)
		}
		return nil
	})
}

// gateByBoxes says which steps are due, and runs the models on them. A gate needs the boxes of one run to choose the
// next, so a batch takes several rounds. In a round, each input advances to its next due step, and those steps run
// together. Every gate thus sees the same results at the same frames, however the steps were batched.
func gateByBoxes(in pipeline.Stream[steps], maxAge time.Duration, models *Models, w *watch.Watch,
) pipeline.Stream[steps] {
	g := newGates(maxAge)
	return g.stage(in, func(ctx context.Context, batch steps) error {
		start := time.Now()
		for due, waiting := g.advance(batch); len(due) > 0; due, waiting = g.advance(waiting) {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := models.inferFirst(due); err != nil {
				return err
			}
			for _, s := range due {
				if s.failure != nil { // the boxes may be NaN, and the input gives no more results
					s.Detections = nil
				}
				g.byInput[s.Frame.Input].Found(s.Detections)
			}
		}
		// No gate depends on the second model, which therefore runs once for all the rounds.
		due := dueSteps(batch)
		defer w.Stage("infer", len(due), start)
		return models.inferBoxes(due)
	})
}

// advance decides each input's steps up to its first due step. waiting are the steps behind those, in order.
func (g gates) advance(undecided []*step) (due, waiting []*step) {
	isHeld := map[int]bool{}
	for _, s := range undecided {
		if isHeld[s.Frame.Input] {
			waiting = append(waiting, s)
			continue
		}
		g.decide(s)
		if s.Inferred {
			due = append(due, s)
			isHeld[s.Frame.Input] = true
		}
	}
	return due, waiting
}

// gatherRounds joins batches of steps until a round of many inputs is likely to keep the engine busy.
func gatherRounds(made pipeline.Stream[steps], plan infer.Plan) pipeline.Stream[steps] {
	// About one step in stepsPerRun is due.
	const stepsPerRun = 12
	size := min(stepsPerRun*plan.Batch*plan.Requests, maxGathered)
	return gather(made, size, func(batch steps) int { return len(batch) })
}
