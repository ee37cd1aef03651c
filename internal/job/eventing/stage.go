// Package eventing is the stage that finds each input's events. It adds what a detector alone cannot know: that a
// camera has gone down, that a roster has changed its zones, or that the job has been stopped.
package eventing

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// Config is a valid config of detectors, and where their results go.
type Config struct {
	events.Config
	// OnEvent borrows the frame, which is nil unless KeepFrames is set and the input has had a frame.
	OnEvent    func(events.Event, *interop.Frame) error
	KeepFrames bool
	// OnFrame may be nil.
	OnFrame func(*infer.Inference, events.Counts) error
}

type stage struct {
	Config
	job       *job.Job
	annotator *job.Annotator

	// mu guards the remaining fields, which the stage shares with the cameras' goroutines and with timers.
	mu       sync.Mutex
	settings *job.Settings
	inputs   map[int]*input
	// keptBytes is the size of the frames that all inputs keep.
	keptBytes int
	// err is the first failure of OnEvent or OnFrame.
	err      error
	isClosed bool
}

type input struct {
	detector *events.Detector
	// last is the stamp of the latest frame. Before the first frame, it only names the input.
	last   interop.Stamp
	frames keptFrames
	// outage is set from a live input's fault until its next frame.
	outage *outage
}

// Stage passes the inferences on, and tells the config's functions of their events. It must be called before the job
// runs.
func Stage(j *job.Job, in pipeline.Stream[*infer.Inference], config Config) pipeline.Stream[*infer.Inference] {
	s := newStage(j, config)
	return pipeline.Process(in, pipeline.Processor[*infer.Inference, *infer.Inference]{
		Item: func(_ context.Context, inference *infer.Inference, emit func(*infer.Inference) error) error {
			if isUsable, err := s.update(inference); err != nil || !isUsable {
				inference.Release()
				return err
			}
			return emit(inference)
		},
		InputEnded: func(index int, _ func(*infer.Inference) error) error { return s.endInput(index) },
		Close:      s.close,
	})
}

func newStage(j *job.Job, config Config) *stage {
	s := &stage{
		Config: config, job: j, annotator: j.NewAnnotator(job.EventDetail), settings: j.NewSettings(),
		inputs: map[int]*input{},
	}
	s.listenForFaults()
	return s
}

func (s *stage) inputOf(stamp interop.Stamp) *input {
	if s.inputs[stamp.Input] == nil {
		detector, _ := events.NewDetector(s.Config.Config) // the config is valid
		s.inputs[stamp.Input] = &input{detector: detector, last: stamp, frames: keptFrames{allBytes: &s.keptBytes}}
	}
	return s.inputs[stamp.Input]
}

// update returns false for an input that has failed because its lines or zones cannot be used.
func (s *stage) update(inference *infer.Inference) (isUsable bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	frame := inference.Frame
	in := s.inputOf(frame.Stamp)
	if !s.settings.Follow(frame.Input, func(own source.Input) error { return s.applyRules(in, own, frame) }) {
		return false, s.err
	}
	if s.KeepFrames {
		in.frames.add(frame)
	}
	var found []events.Event
	if s.followOutage(in, frame.Stamp) {
		in.last = frame.Stamp
		found = in.detector.Update(inference)
	}
	counts := in.detector.Counts()
	s.job.Watch.SetCounts(frame.Input, counts)
	s.annotator.Show(frame, func(c *sink.Canvas) { c.ResultWithCounts(inference.Result, counts) })
	if s.OnFrame != nil && s.err == nil {
		s.err = s.OnFrame(inference, counts)
	}
	s.tell(in, found...)
	if s.KeepFrames {
		in.frames.keepOnly(in.detector.UndecidedFrames())
	}
	return true, s.err
}

// applyRules gives a detector its input's own lines and zones, or else those of the config.
func (s *stage) applyRules(in *input, own source.Input, frame *interop.Frame) error {
	rules, err := events.ParseRules(own.Lines, own.Zones)
	if err != nil {
		return err
	}
	if own.Lines == nil {
		rules.Lines = s.Lines
	}
	if own.Zones == nil {
		rules.Zones = s.Zones
	}
	if err := cmp.Or(rules.CheckSize(frame.Size()), rules.CheckRegion(frame.Region())); err != nil {
		return err
	}
	return in.detector.SetRules(rules)
}

func (s *stage) tell(in *input, all ...events.Event) {
	for _, event := range all {
		if s.err == nil {
			s.err = s.OnEvent(event, in.frames.nearest(event.Number))
		}
	}
}

func (s *stage) endInput(index int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if outcome, isOwn := s.job.Outcome(index); isOwn && outcome.Live && outcome.Err != nil && !outcome.Skipped {
		s.startOutage(outcome.Source, index, outcome.Err)
	}
	s.finish(index)
	return s.err
}

// finish tells of an input's remaining events, and forgets the input.
func (s *stage) finish(index int) {
	s.settings.Forget(index)
	in := s.inputs[index]
	if in == nil {
		return
	}
	delete(s.inputs, index)
	s.tellOfOutage(in)
	s.tell(in, in.detector.End()...)
	in.frames.release()
}

// close ends the tracks of a job that has been stopped. That job has its error already.
func (s *stage) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
	for _, index := range slices.Sorted(maps.Keys(s.inputs)) {
		s.finish(index)
	}
}
