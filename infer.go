package vidinfer

import (
	"cmp"
	"context"
	"image"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
	"github.com/vidinfer/vidinfer/stages/track"
)

// maxWaiting bounds the frames that are held while a batch is gathered from the few that are due.
const maxWaiting = 128

// step is a frame or a clip, on its way through a task.
type step struct {
	infer.Inference
	// frames are owned. The first is Inference.Frame.
	frames pipeline.Items[*interop.Frame]
	// flow is nil without a gate, and where the frame before had another size.
	flow *track.Flow
	// failure, if not nil, ends the step's input.
	failure error
}

func newStep(frames ...*interop.Frame) *step {
	s := &step{Inference: infer.Inference{Frame: frames[0], Inferred: true}}
	for _, frame := range frames {
		s.frames = append(s.frames, frame.Retain())
	}
	return s
}

// steps is what some frames make.
type steps struct {
	intake
	all []*step
}

func (s steps) Release() {
	for _, step := range s.all {
		step.frames.Release()
	}
}

func (s steps) due() (count int) {
	for _, step := range s.all {
		if step.Inferred {
			count++
		}
	}
	return count
}

func joinSteps(parts pipeline.Items[steps]) (whole steps) {
	for _, part := range parts {
		whole = steps{intake{part.seat, append(whole.stamps, part.stamps...), append(whole.reports, part.reports...)}, append(whole.all, part.all...)}
	}
	return whole
}

// stepper makes frames into steps. It borrows them, and is called from one goroutine.
type stepper func([]item) ([]*step, error)

func eachFrame(items []item) (all []*step, _ error) {
	for _, i := range items {
		if i.frame != nil {
			all = append(all, newStep(i.frame))
		}
	}
	return all, nil
}

// stage runs: make steps → gather those that are due → infer, several batches at once → follow, in order.
func (m *models) stage(j *job) (stage[infer.Inference], error) {
	plan := m.first.Plan()
	makeSteps, batching := stepper(eachFrame), pipeline.BatchConfig[item]{Size: max(plan.Batch, j.Batch), Weight: func(i item) int {
		if i.frame == nil {
			return 0
		}
		return 1
	}}
	gathering := pipeline.BatchConfig[steps]{Size: plan.Batch, Deadline: batchDeadline, Weight: steps.due, Fits: func(batch pipeline.Items[steps], next steps) bool {
		held := joinSteps(batch)
		return held.due()+next.due() <= plan.Batch && len(held.all) < maxWaiting
	}}
	switch {
	case m.Gate:
		g, err := newGater(j, m.MaxAge)
		if err != nil {
			return stage[infer.Inference]{}, err
		}
		makeSteps, batching = g.steps, j.motionBatching()
	case plan.Spec.ClipLength > 0:
		makeSteps = newClipper(j, plan.Spec.ClipLength, cmp.Or(m.ClipStep, plan.Spec.ClipLength)).steps
	default: // every frame is due, so they are gathered already
		gathering = pipeline.BatchConfig[steps]{}
	}
	if batching.Deadline = batchDeadline; j.live != nil {
		gathering.Deadline = time.Millisecond
	}
	// On a CPU one more would only wait.
	depth := plan.Requests
	if !j.device.IsCPU() {
		depth++
	}

	run := func(batches pipeline.Stream[pipeline.Items[item]]) pipeline.Stream[results[infer.Inference]] {
		made := pipeline.Map(batches, 1, func(_ context.Context, items pipeline.Items[item]) (s steps, err error) {
			defer items.Release()
			s.intake = j.intakeOf(items)
			s.all, err = makeSteps(items)
			return s, err
		})
		// One more than the engine takes is converted meanwhile, and another is read back.
		inferred := pipeline.Map(pipeline.Batch(made, gathering), plan.Requests+2, func(_ context.Context, parts pipeline.Items[steps]) (steps, error) {
			s := joinSteps(parts)
			defer j.watch().Stage("infer", s.due(), time.Now())
			err := m.infer(s.all)
			if err != nil {
				s.Release()
			}
			return s, err
		})
		followers := map[int]*follower{}
		return pipeline.Map(inferred, 1, func(_ context.Context, s steps) (results[infer.Inference], error) {
			return m.follow(j, followers, s), nil
		})
	}
	preview := func(i *infer.Inference) { j.preview(i.Frame, func(c *sink.Canvas) { c.Result(i.Result) }) }
	return stage[infer.Inference]{batching, pace{depth: depth, eachFrame: true}, run, preview}, nil
}

// follower is what one input's later frames need of its earlier ones.
type follower struct {
	tracker track.Tracker
	last    infer.Result
	size    image.Point
	// failure, once set, takes the place of all later results. given counts those before it.
	failure error
	given   int
}

func (m *models) follow(j *job, followers map[int]*follower, s steps) results[infer.Inference] {
	r := results[infer.Inference]{intake: s.intake, release: func(i *infer.Inference) { i.Frame.Release() }}
	for _, step := range s.all {
		input := step.Frame.Input
		if followers[input] == nil {
			followers[input] = new(follower)
		}
		f := followers[input]
		if f.failure == nil && step.failure != nil {
			f.failure = step.failure
			j.stoppers.stop(input, f.failure)
		}
		if f.failure != nil {
			step.frames.Release()
			continue
		}
		if m.Gate || m.Track {
			f.follow(m, step)
		}
		f.given++
		step.frames[1:].Release()
		step.Device = m.device
		r.batches = append(r.batches, &step.Inference)
	}
	for i := range r.reports {
		report := &r.reports[i]
		if f := followers[report.Input]; f != nil && f.failure != nil {
			report.Status, report.Err, report.Frames = Failed, f.failure, f.given
		}
		delete(followers, report.Input)
	}
	return r
}

func (f *follower) follow(m *models, s *step) {
	if !s.Inferred {
		s.Result = f.last
		s.Detections = s.flow.Carry(s.Detections, s.Frame.Region())
	}
	// The loop's body may change what it is given.
	f.last, s.Detections = s.Result, slices.Clone(s.Detections)
	if !m.Track {
		return
	}
	if size := s.Frame.Size(); size != f.size || s.Frame.Gap || s.flow != nil && s.flow.Scene.Cut {
		f.size = size
		f.tracker.Reset()
	}
	f.tracker.Update(s.Frame.Time, s.Detections, m.threshold)
	s.Detections = slices.DeleteFunc(s.Detections, func(d infer.Detection) bool { return d.Score < m.threshold })
}
