package vidinfer

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// The causes of an input's being stopped through no fault of its own.
var errEnough, errRemoved = errors.New("the limit is reached"), errors.New("it was removed")

// reading is one input on its way through a job.
type reading struct {
	job *job
	// reader is nil if the input did not open.
	reader          *source.Reader
	live, mayBeLive bool
	report          Report
	watched         *watch.Source
}

func (j *job) open(ctx context.Context, index int, in source.Input) *reading {
	r := &reading{job: j, report: Report{Source: in.Source(), Input: index}, mayBeLive: j.mayBeLive(in), watched: j.watch().Add(index, in.Source())}
	if r.report.Err = context.Cause(ctx); r.report.Err == nil {
		r.reader, r.report.Err = j.opener.Open(ctx, in)
	}
	if r.report.Err != nil {
		r.reader = nil
		return r
	}
	r.reader.OnChange, r.live = r.changed, r.reader.Info().Live
	return r
}

func (r *reading) route() source.Route {
	route := r.reader.Route()
	route.Engine, route.Reasons = r.job.engine, slices.Concat(r.job.skipped, route.Reasons)
	return route
}

func (r *reading) changed(fault error) {
	change := Change{Source: r.report.Source, Input: r.report.Input, Fault: fault}
	if fault == nil {
		change.Route = r.route()
		r.watched.Flow(change.Route.String())
	} else {
		r.report.Faults++
		r.watched.Retry(fault)
	}
	if r.job.OnChange != nil {
		r.job.OnChange(change)
	}
}

// read gives put the frames, which it then owns, up to a limit if that is not 0.
func (r *reading) read(limit int, put func(item) error) {
	if r.report.Err != nil {
		return
	}
	if info := r.reader.Info(); r.job.OnOpen != nil {
		if limit := r.job.Source.Limit; limit > 0 && (info.Selected == 0 || limit < info.Selected) {
			info.Selected = limit
		}
		r.job.OnOpen(r.report.Input, info)
	}
	var size image.Point
	count, asked := 0, time.Now()
	for frame, err := range r.reader.Frames() {
		if r.report.Err = err; err != nil {
			return
		}
		if r.report.Err = r.check(frame); r.report.Err != nil {
			frame.Release()
			return
		}
		if count++; count == 1 {
			size = frame.Region().Size()
			r.watched.Flow(r.route().String())
		}
		if frame.Input != r.report.Input { // a repeated frame is already shared
			frame.Input = r.report.Input
		}
		if r.live {
			asked = frame.Received
		}
		r.job.watch().Stage("decode", 1, asked)
		if r.report.Err = put(item{frame: frame, size: size}); r.report.Err != nil || count == limit {
			return
		}
		asked = time.Now()
	}
}

// check fails an input whose frame the job's stage could not take, since a stage's failure would end every input.
func (r *reading) check(frame *interop.Frame) error {
	if !r.job.needs.color {
		return nil
	}
	if err := convert.CheckColor(frame.Color); err != nil {
		return fmt.Errorf("frame %d: %w", frame.Number, err)
	}
	return nil
}

var errOnePicture = errors.New("it is a single picture, and motion needs a video: give numbered pictures as one input, such as frame_%04d.png")

// checkPairs tells of an input that has given too few frames for motion.
func (r *reading) checkPairs() {
	if !r.job.needs.pairs || r.report.Err != nil || r.live || r.report.Frames != 1 {
		return
	}
	if r.reader.Info().Still {
		r.report.Err = errOnePicture
	} else {
		r.report.Warnings = append(r.report.Warnings, "only one frame is selected, so it gives no motion")
	}
}

func (r *reading) close() {
	if r.reader != nil {
		r.reader.Close()
	}
	r.watched.End(r.live || r.reader == nil && r.mayBeLive, r.report.Err)
}

// end closes the input, whose context that is, and returns its report.
func (r *reading) end(ctx context.Context) Report {
	defer r.close()
	report, cause := &r.report, context.Cause(ctx)
	if report.Err != nil && (errors.Is(cause, errEnough) || errors.Is(cause, errRemoved)) {
		if report.Err = nil; !r.live {
			report.Status, report.Err = Skipped, cause
			return *report
		}
	}
	if r.reader != nil && r.reader.Route().Decoder != "" {
		report.Route, report.Warnings = r.route(), r.reader.Warnings()
	}
	r.checkPairs()
	ended := *report
	switch {
	case report.Err != nil:
		ended.Status = Failed
	case r.reader.Damage() != nil:
		ended.Status, ended.Err = Damaged, r.reader.Damage()
	default:
		ended.Status = OK
	}
	return ended
}
