package inference

import (
	"context"
	"image"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
	"github.com/vidinfer/vidinfer/stages/track"
)

// A GPU searches up to trackBatch pairs at once. Results wait at most trackDeadline for that, and live results never.
const trackBatch, trackDeadline = 32, 10 * time.Millisecond

type inferences = pipeline.Items[*infer.Inference]

// Track numbers each input's detections, and removes those that belong to no confirmed track. The job's device is open.
func Track(j *job.Job, in pipeline.Stream[*infer.Inference], config track.Config, annotator *job.Annotator,
) pipeline.Stream[*infer.Inference] {
	stage := &trackStage{config, reducedSearch{device: j.Device}, map[int]*inputTracker{}, annotator}
	var batching pipeline.BatchConfig[*infer.Inference]
	if !config.NoMotion {
		batching.Size, batching.Deadline = trackBatch, trackDeadline
	}
	return pipeline.Process(pipeline.Batch(in, batching), pipeline.Processor[inferences, *infer.Inference]{
		Item: stage.track,
		InputEnded: func(input int, _ func(*infer.Inference) error) error {
			stage.endInput(input)
			return nil
		},
		Close: stage.close,
	})
}

type trackStage struct {
	config    track.Config
	search    reducedSearch
	inputs    map[int]*inputTracker
	annotator *job.Annotator
}

type inputTracker struct {
	track.Tracker
	// lastStamp and lastSize are those of the previous result's frame. lastFrame is that frame, and is held only while
	// the next frame may have to be searched against it.
	lastStamp interop.Stamp
	lastSize  image.Point
	lastFrame *interop.Frame
}

// trackStep is a result on its way through the tracker.
type trackStep struct {
	*infer.Inference
	// startsAfresh is set at an input's start, a gap or a change of size.
	startsAfresh bool
	// previous, if not nil, is the frame to search against, which gives flow.
	previous *interop.Frame
	flow     *track.Flow
}

func (s *trackStage) track(_ context.Context, batch inferences, emit func(*infer.Inference) error) error {
	steps := s.plan(batch)
	if err := s.search.fill(steps); err != nil {
		batch.Release()
		return err
	}
	for _, step := range steps {
		s.inputs[step.Frame.Input].update(step)
		s.annotator.Show(step.Frame, func(c *sink.Canvas) { c.Result(step.Result) })
	}
	return batch.SendEach(emit)
}

// plan says where each result's flow comes from. A frame needs none if no track can be alive before it, so the results
// do not depend on how the batches fall.
func (s *trackStage) plan(batch inferences) []trackStep {
	steps := make([]trackStep, len(batch))
	// lastInBatch has an input's latest frame, once the batch has had a detection that may start a track.
	lastInBatch := map[int]*interop.Frame{}
	for i, inference := range batch {
		frame := inference.Frame
		t := s.inputs[frame.Input]
		if t == nil {
			t = &inputTracker{Tracker: track.Tracker{Config: s.config}}
			s.inputs[frame.Input] = t
		}
		previous := t.lastFrame
		if latest := lastInBatch[frame.Input]; latest != nil {
			previous = latest
		}
		if previous != nil || len(inference.Detections) > 0 {
			lastInBatch[frame.Input] = frame
		}

		step := trackStep{Inference: inference}
		step.startsAfresh = frame.Size() != t.lastSize || window.GapBetween(t.lastStamp, frame.Stamp)
		gated, isGated := inference.Motion.(gateMotion)
		switch {
		case step.startsAfresh || s.config.NoMotion:
		case isGated && gated.from == t.lastStamp.Number && gated.to == frame.Number:
			step.flow = gated.flow
		default:
			step.previous = previous
		}
		t.lastStamp, t.lastSize = frame.Stamp, frame.Size()
		steps[i] = step
	}
	return steps
}

func (t *inputTracker) update(step trackStep) {
	step.Ended = nil
	if step.startsAfresh {
		t.Reset()
		step.Ended = t.Ended()
	}
	// A search that was planned in vain is ignored, since a smaller batch would not have made it.
	if t.IsIdle() && step.previous != nil {
		step.flow = nil
	}
	t.Observe(track.Observation{
		Time: step.Frame.Time, Detections: step.Detections, Weak: step.Weak,
		// A user's stage that makes results of its own need not set Inferred.
		Carried: !step.Inferred && step.Motion != nil,
		Cut:     step.Cut, Flow: step.flow, Size: step.Frame.Size(), Region: step.Frame.Region(),
	})
	step.Ended = slices.Concat(step.Ended, t.Ended())
	step.Detections = slices.DeleteFunc(step.Detections, func(d infer.Detection) bool { return d.Track == 0 })
	step.Weak, step.Motion = nil, nil

	t.releaseFrame()
	if !t.IsIdle() && !t.Config.NoMotion {
		t.lastFrame = step.Frame.Retain()
	}
}

func (t *inputTracker) releaseFrame() {
	if t.lastFrame != nil {
		t.lastFrame.Release()
		t.lastFrame = nil
	}
}

func (s *trackStage) endInput(input int) {
	if t := s.inputs[input]; t != nil {
		t.releaseFrame()
	}
	delete(s.inputs, input)
}

func (s *trackStage) close() {
	for input := range s.inputs {
		s.endInput(input)
	}
}
