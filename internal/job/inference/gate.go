package inference

import (
	"context"
	"slices"
	"sync"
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

func (g gates) of(input int) *track.Gate {
	if g.byInput[input] == nil {
		g.byInput[input] = &track.Gate{MaxAge: g.maxAge}
	}
	return g.byInput[input]
}

// decide has a step's gate say whether the step is due, and which of its tiles are.
func decide(gate *track.Gate, s *step) {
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
			decide(g.of(s.Frame.Input), s)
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
		lanes := g.lanesOf(batch)
		for due := advance(lanes); len(due) > 0; due = advance(lanes) {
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

// lane holds one input's steps that its gate has yet to decide.
type lane struct {
	gate      *track.Gate
	undecided []*step
}

func (g gates) lanesOf(batch steps) (lanes []*lane) {
	byInput := map[int]*lane{}
	for _, s := range batch {
		l := byInput[s.Frame.Input]
		if l == nil {
			l = &lane{gate: g.of(s.Frame.Input)}
			byInput[s.Frame.Input] = l
			lanes = append(lanes, l)
		}
		l.undecided = append(l.undecided, s)
	}
	return lanes
}

// nextDue decides steps up to the first that is due, and returns it, or nil.
func (l *lane) nextDue() *step {
	for len(l.undecided) > 0 {
		s := l.undecided[0]
		l.undecided = l.undecided[1:]
		decide(l.gate, s)
		if s.Inferred {
			return s
		}
	}
	return nil
}

// advance returns the next due step of each lane that has one. The lanes go in parallel, because a gate looks at every
// block of every frame, and one core would fall behind a GPU.
func advance(lanes []*lane) []*step {
	due := make([]*step, len(lanes))
	var deciding sync.WaitGroup
	for i, l := range lanes {
		deciding.Go(func() { due[i] = l.nextDue() })
	}
	deciding.Wait()
	return slices.DeleteFunc(due, func(s *step) bool { return s == nil })
}

// gatherRounds joins batches of steps until a round of many inputs is likely to keep the engine busy.
func gatherRounds(made pipeline.Stream[steps], plan infer.Plan) pipeline.Stream[steps] {
	// About one step in stepsPerRun is due.
	const stepsPerRun = 12
	size := min(stepsPerRun*plan.Batch*plan.Requests, maxGathered)
	return gather(made, size, func(batch steps) int { return len(batch) })
}
