package main

import (
	"cmp"
	"image"
	"sync"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func (c *call) inferWithEvents(j *job) error {
	in := j.inference
	sink := &eventJoiner{call: c, inference: in, inputs: map[int]*joinedInput{}}
	j.Config.OnDone = func(report vidinfer.Report) {
		sink.endInput(report.Input)
		c.report(report)
	}
	graph := func(job *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.InferenceStream {
		return job.Events(job.Infer(frames, in.task), in.events.Config(in.task), sink)
	}
	for found, err := range vidinfer.Run(c.ctx, j.inputs, j.Config, graph) {
		if err != nil {
			c.emit(failureOf(err))
		} else {
			sink.passed(found.Frame.Stamp)
		}
	}
	return sink.err
}

// eventJoiner is the sink that emits each frame's result, together with the events that the frame has confirmed.
//
// The stage gives a frame first and its events afterwards, and the last frame of a file also ends every track. So a
// file's result is held until the next frame, or the end. A live result cannot wait for a camera that may have gone
// down. It is emitted once it has passed the stage, and any later events come in results of their own.
type eventJoiner struct {
	call      *call
	inference *inference

	// mu guards the remaining fields, and is held while a result is emitted, so that results stay in order.
	mu     sync.Mutex
	inputs map[int]*joinedInput
	err    error
}

type joinedInput struct {
	// held is the latest frame's result, or nil if that has been emitted.
	held *frameResult
	size image.Point
	// early holds the events that came before their frame.
	early []events.Event
}

func (s *eventJoiner) inputAt(index int) *joinedInput {
	if s.inputs[index] == nil {
		s.inputs[index] = new(joinedInput)
	}
	return s.inputs[index]
}

// WriteFrame implements [vidinfer.EventPictureSink].
func (s *eventJoiner) WriteFrame(found *infer.Inference, _ events.Counts) error {
	result := s.inference.resultOf(found)
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inputAt(result.Input)
	s.emitHeld(in)
	result.Events = append(result.Events, in.early...)
	in.held, in.size, in.early = result, found.Frame.Size(), nil
	return s.err
}

// WriteEvent implements [vidinfer.EventSink].
func (s *eventJoiner) WriteEvent(e events.Event) error {
	e.Error = asKeywords(e.Error)
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.inputAt(e.Input)
	switch {
	case e.Kind == events.Up:
		in.early = append(in.early, e)
	case in.held != nil:
		in.held.Events = append(in.held.Events, e)
	default:
		in.held = s.inference.newResult(e.Stamp, in.size, infer.Result{})
		in.held.Events, in.held.EventsOnly = []events.Event{e}, true
		s.emitHeld(in)
	}
	return s.err
}

// WantsEventFrames implements [vidinfer.EventPictureSink].
func (*eventJoiner) WantsEventFrames() bool { return false }

// WriteEventFrame implements [vidinfer.EventPictureSink].
func (s *eventJoiner) WriteEventFrame(e events.Event, _ *interop.Device, _ *interop.Frame) error {
	return s.WriteEvent(e)
}

// passed is told of each frame that has reached the loop, and so has all its events.
func (s *eventJoiner) passed(stamp interop.Stamp) {
	if stamp.Received.IsZero() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// If the stage has gone on to a later frame, this frame's result has been emitted already.
	if in := s.inputAt(stamp.Input); in.held != nil && in.held.Frame == stamp.Number {
		s.emitHeld(in)
	}
}

func (s *eventJoiner) endInput(index int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emitHeld(s.inputAt(index))
	delete(s.inputs, index)
}

func (s *eventJoiner) emitHeld(in *joinedInput) {
	if in.held == nil {
		return
	}
	e, err := in.held.event()
	in.held = nil
	s.err = cmp.Or(s.err, err)
	if err == nil {
		s.call.emit(e)
	}
}
