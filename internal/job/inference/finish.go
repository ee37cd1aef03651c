package inference

import (
	"context"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// history is what an input's later steps need of its earlier steps.
type history struct {
	// last and lastWeak are the results that the gate carries over. No later stage shares their memory.
	last     infer.Result
	lastWeak []infer.Detection
	handover handover
	// given counts the results so far. Once hasFailed is set, no more are given.
	given     int
	hasFailed bool
}

// finish makes steps into results, in order. It moves the last boxes along for the steps that the model did not see.
func finish(j *job.Job, in pipeline.Stream[*step], annotator *job.Annotator) pipeline.Stream[*infer.Inference] {
	histories := map[int]*history{}
	return pipeline.Process(in, pipeline.Processor[*step, *infer.Inference]{
		Item: func(_ context.Context, s *step, emit func(*infer.Inference) error) error {
			input := s.Frame.Input
			if histories[input] == nil {
				histories[input] = new(history)
			}
			h := histories[input]
			if s.failure != nil && !h.hasFailed {
				h.hasFailed = true
				j.FailAfter(input, h.given, s.failure)
			}
			if h.hasFailed {
				s.Release()
				return nil
			}
			if s.isGated {
				h.carry(s)
				h.handover.attach(&s.Inference, s.flow)
			}
			h.given++
			s.frames[1:].Release()
			s.Device = j.Device
			annotator.Show(s.Frame, func(c *sink.Canvas) { c.Result(s.Result) })
			return emit(new(s.Inference))
		},
		InputEnded: func(input int, _ func(*infer.Inference) error) error {
			delete(histories, input)
			return nil
		},
	})
}

func (h *history) carry(s *step) {
	if s.Inferred {
		h.last, h.lastWeak = s.Result, s.Weak
	} else {
		h.last.Detections = s.flow.Carry(h.last.Detections, s.Frame.Region())
		h.lastWeak = s.flow.Carry(h.lastWeak, s.Frame.Region())
	}
	s.Result, s.Weak = h.last.Clone(), infer.CloneDetections(h.lastWeak)
	s.Carried = !s.Inferred
}
