package vidinfer

import (
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// Change is news of a live input.
type Change struct {
	// Source and Input are as in [Report].
	Source string
	Input  int
	// Fault is nil once pictures flow, and Route then says how.
	Fault error
	Route source.Route
}

// Status is how an input ended.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Damaged inputs gave the frames that decode.
	Damaged Status = "damaged"
	// Failed inputs may have given some frames first.
	Failed Status = "failed"
	// Skipped inputs were not read or not finished, through no fault of their own.
	Skipped Status = "skipped"
)

// Report is how an input ended.
type Report struct {
	// Source is the input's name, and Input its place in the list of inputs.
	Source string
	Input  int
	Status Status
	// Stopped is set where the job ended before the input's last result had arrived. A live input that had given frames
	// is then OK, and a file is Skipped.
	Stopped bool
	// Frames counts the selected frames that were decoded and entered the stages.
	Frames int
	// Dropped counts a live input's selected frames that were lost, and Faults its connections that failed.
	Dropped, Faults int
	// Route is the zero value if the input did not open.
	Route source.Route
	// Err is the failure, the first damage, or why the input was not finished. For a stopped live input that was down,
	// it is the last fault.
	Err error
	// Warnings say what could only be approximated.
	Warnings []string

	// isRepeatable is false for live inputs and pipes, whose results cannot be had again.
	isRepeatable, isURL bool
}

func reportOf(o job.Outcome) Report {
	r := Report{
		Source: o.Source, Input: o.Input, Stopped: o.Stopped, Frames: o.Frames, Dropped: o.Dropped, Faults: o.Faults,
		Route: o.Route, Err: o.Err, Warnings: o.Warnings, isRepeatable: !o.Live && !o.IsPipe, isURL: o.IsURL,
	}
	switch {
	case o.Skipped:
		r.Status = Skipped
	case o.Err != nil:
		r.Status = Failed
	case o.Damage != nil:
		r.Status, r.Err = Damaged, o.Damage
	default:
		r.Status, r.Err = OK, o.Fault
	}
	return r
}

// Ending says what should become of the input's own output files. Results that cannot be had again are never discarded.
func (r Report) Ending() sink.Ending {
	isComplete := !r.Stopped && (r.Status == OK || r.Status == Damaged)
	switch {
	case isComplete && r.Status == Damaged && r.isURL: // the network may do better when the job is resumed
		return sink.FinishUnrecorded
	case isComplete:
		return sink.Finish
	case r.Frames > 0 && (r.Status != Failed || !r.isRepeatable):
		return sink.KeepPartial
	}
	return sink.Discard
}

// InputError is the failure of one input. The others go on, and so may the loop that gets it.
type InputError struct {
	Source string
	Err    error
}

func (e *InputError) Error() string { return e.Source + ": " + e.Err.Error() }

func (e *InputError) Unwrap() error { return e.Err }
