package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Reading is one input on its way through a job. One goroutine opens, reads and ends it.
type Reading struct {
	job   *Job
	ctx   context.Context
	input source.Input
	// reader is nil if the input did not open, and after its end.
	reader  *source.Reader
	watched *watch.Source
	// stop ends the input early. It is nil outside a graph.
	stop context.CancelCauseFunc

	// outcome is complete after End, but for the counts, which grow until the last frame is admitted.
	outcome         Outcome
	frames, dropped atomic.Int64
	isStill         bool
	// lastFault is set while a live input is down.
	lastFault error
	// wasInterrupted is set if the context ended the reading.
	wasInterrupted bool
	// failure is a stage's. The job's lock guards it.
	failure *failure
}

func (j *Job) newReading(index int, in source.Input) *Reading {
	return &Reading{job: j, input: in, outcome: Outcome{Source: in.Source(), Input: index, IsURL: in.IsURL()}}
}

// OpenInput returns a reading also for an input that does not open. End must follow.
func (j *Job) OpenInput(ctx context.Context, index int, in source.Input) *Reading {
	r := j.newReading(index, in)
	r.ctx = ctx
	r.watched = j.Watch.Add(index, in.Source())
	if ctx.Err() != nil {
		r.outcome.Err = context.Cause(ctx)
		return r
	}
	reader, err := j.Opener.Open(ctx, in)
	if err != nil {
		r.outcome.Err = err
		return r
	}
	r.reader = reader
	reader.OnChange, reader.Input = r.changed, index
	info := reader.Info()
	r.outcome.Live, r.isStill = info.Live, info.Still
	return r
}

// IsOpen is false where the input has failed to open.
func (r *Reading) IsOpen() bool { return r.reader != nil }

// IsLive can become true at the first frame, for a caller's own frames.
func (r *Reading) IsLive() bool { return r.outcome.Live }

// IsStill reports whether the input is a single picture.
func (r *Reading) IsStill() bool { return r.isStill }

func (r *Reading) route() source.Route {
	route := r.reader.Route()
	route.Engine = r.job.Engine
	route.Reasons = slices.Concat(r.job.Reasons, route.Reasons)
	return route
}

// changed hears of a live input's fault, or with nil that its pictures flow.
func (r *Reading) changed(fault error) {
	var route source.Route
	r.lastFault = fault
	if fault == nil {
		route = r.route()
		r.watched.Flow(route.String())
	} else {
		r.outcome.Faults++
		r.watched.Retry(fault)
	}
	if r.job.OnChange != nil {
		r.job.OnChange(r.outcome.Source, r.outcome.Input, fault, route)
	}
}

// Read gives put each frame, which put then owns. An error of put is the input's failure, unless it is
// [schedule.ErrEnough].
func (r *Reading) Read(put func(*interop.Frame) error) {
	if !r.IsOpen() {
		return
	}
	r.announce()
	if err := r.readFrames(put); !errors.Is(err, schedule.ErrEnough) {
		r.outcome.Err = err
	}
}

func (r *Reading) announce() {
	if r.job.OnOpen == nil {
		return
	}
	info := r.reader.Info()
	if limit := r.job.Source.Limit; limit > 0 && (info.Selected == 0 || limit < info.Selected) {
		info.Selected = limit
	}
	r.job.OnOpen(r.outcome.Input, info)
}

func (r *Reading) readFrames(put func(*interop.Frame) error) error {
	var droppedSoFar, gapsSoFar int
	isFirst, decodingSince := true, time.Now()
	for frame, err := range r.reader.Frames() {
		if err != nil {
			return err
		}
		if err := r.job.checkColor(frame); err != nil {
			frame.Release()
			return fmt.Errorf("frame %d: %w", frame.Number, err)
		}
		if isFirst {
			r.sawFirst(frame)
			isFirst = false
		}
		// A frame that is selected twice is shared by its second turn, and must not be written again.
		if frame.Input != r.outcome.Input {
			frame.Input = r.outcome.Input
		}
		droppedSoFar += frame.Dropped
		if frame.Gap {
			gapsSoFar++
		}
		stamp := frame.Stamp
		stamp.DroppedSoFar, stamp.GapsSoFar = droppedSoFar, gapsSoFar
		frame = window.Restamp(frame, stamp)

		if r.IsLive() {
			decodingSince = frame.Received
		}
		r.job.Watch.Stage("decode", 1, decodingSince)
		r.job.showPlain(frame)
		if err := put(frame); err != nil {
			return err
		}
		decodingSince = time.Now()
	}
	return nil
}

func (r *Reading) sawFirst(frame *interop.Frame) {
	r.watched.Flow(r.route().String())
	if r.job.admission != nil && r.job.mayBecomeLive(r.input) && !frame.Received.IsZero() {
		r.outcome.Live = true
		r.changed(nil)
	}
}

// checkColor says why the job's stages could not convert a frame. Checking early fails one input, where a stage's own
// failure would end every input.
func (j *Job) checkColor(frame *interop.Frame) error {
	if !j.Needs.Color {
		return nil
	}
	return convert.CheckColor(frame.Color)
}

// Admitted counts a frame that enters the stages.
func (r *Reading) Admitted(stamp interop.Stamp) {
	r.frames.Add(1)
	r.dropped.Add(int64(stamp.Dropped))
	if stamp.Received.IsZero() { // a live frame is counted when it has passed, with its latency
		r.job.Watch.Count(stamp, time.Now())
	}
}

// Abandon closes an input that will be opened again.
func (r *Reading) Abandon() {
	r.reader.Close()
	r.watched.End(false, nil)
}

// End closes the input, and completes its outcome.
func (r *Reading) End() {
	o, cause := &r.outcome, context.Cause(r.ctx)
	r.wasInterrupted = cause != nil
	isBlameless := errors.Is(cause, schedule.ErrEnough) || errors.Is(cause, schedule.ErrRemoved)
	switch {
	case o.Err == nil || !isBlameless:
	case o.Live:
		o.Err = nil
	default:
		o.Skipped, o.Err = true, cause
	}
	mayBeLive := o.Live || !r.IsOpen() && r.job.Source.MayBeLive(r.input)
	if o.Skipped {
		r.watched.End(mayBeLive, nil)
	} else {
		r.watched.End(mayBeLive, o.Err)
	}
	if !r.IsOpen() {
		return
	}
	o.IsPipe = r.input.IsPipe()
	o.Damage = r.reader.Damage()
	if r.reader.Route().Decoder != "" {
		o.Route, o.Warnings = r.route(), r.reader.Warnings()
	}
	r.reader.Close()
	r.reader = nil
}
