package vidinfer

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/job/eventing"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// EventSink takes the events of [Job.Events]. A [*sink.Events] is one, and [EventFunc] makes others. An error ends the
// job. With several devices, calls come from several goroutines at once.
type EventSink interface {
	// WriteEvent gets each input's events in order of time.
	WriteEvent(events.Event) error
}

// EventPictureSink is an [EventSink] that also wants pictures.
type EventPictureSink interface {
	EventSink
	// WriteFrame borrows each result, with its input's counts so far.
	WriteFrame(*infer.Inference, events.Counts) error
	// WantsEventFrames says whether the stage should keep frames, and call WriteEventFrame in place of WriteEvent.
	WantsEventFrames() bool
	// WriteEventFrame borrows the event's frame, which the device can read. Where the stage could not keep every frame,
	// it is the nearest that was kept.
	WriteEventFrame(events.Event, *interop.Device, *interop.Frame) error
}

// EventFunc is an [EventSink] that is a function.
type EventFunc func(events.Event) error

// WriteEvent calls the function.
func (f EventFunc) WriteEvent(event events.Event) error { return f(event) }

// Events is the stage that finds the events of tracked inferences, and passes the inferences on. An input's own Lines
// and Zones replace those of the config, and an input fails if any of them lies outside its picture or its region of
// interest.
//
// Events go to a sink and not down the stream, because some come when nothing flows: when a camera is down, and when a
// stopped job ends its tracks.
func (j *Job) Events(inferences InferenceStream, config events.Config, to EventSink) InferenceStream {
	j.check(config.Validate())
	if to == nil {
		j.check(errors.New("events need a sink"))
	}
	stage := eventing.Config{Config: config}
	pictures, wantsPictures := to.(EventPictureSink)
	if wantsPictures {
		stage.OnFrame, stage.KeepFrames = pictures.WriteFrame, pictures.WantsEventFrames()
	}
	stage.OnEvent = func(event events.Event, frame *interop.Frame) error {
		if frame == nil {
			return to.WriteEvent(event)
		}
		return pictures.WriteEventFrame(event, j.Device(), frame)
	}
	return eventing.Stage(j.core, inferences, stage)
}

// Update gives new Lines, Zones and Classes to the open inputs whose results have the same source as in. They are not
// opened again, and their tracks go on. If a stage cannot use what is new, such as a zone outside the picture, it keeps
// what it had, and tells onRefused, which may be nil.
func (r *Roster) Update(in source.Input, onRefused func(error)) {
	r.roster.Update(schedule.Update{Input: in, OnRefused: onRefused})
}
