package job

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/vidinfer/vidinfer/source"
)

// Outcome is what is known of an input that has ended.
type Outcome struct {
	Source                  string
	Input                   int
	Frames, Dropped, Faults int
	Route                   source.Route
	Warnings                []string
	Live, IsURL, IsPipe     bool

	// Err is the input's failure, or why it was skipped. Damage is the first damage that was passed over.
	Err, Damage error
	// Skipped is set for an input that was not read or not finished, through no fault of its own.
	Skipped bool
	// Stopped is set where the job ended first. Fault is then set for a live input that had worked, and was down.
	Stopped bool
	Fault   error
}

// failure is a stage's verdict on one input.
type failure struct {
	err error
	// results, if not nil, counts the results that the input gave first.
	results *int
}

var errOnePicture = errors.New(
	"it is a single picture, and motion needs a video: give numbered pictures as one input, such as frame_%04d.png")

// Outcome is valid after End, once the input's last frame has been admitted.
func (r *Reading) Outcome() Outcome {
	o := r.outcome
	o.Frames, o.Dropped = int(r.frames.Load()), int(r.dropped.Load())
	if r.job.Needs.Pairs && o.Err == nil && !o.Live && o.Frames == 1 {
		if r.isStill {
			o.Err = errOnePicture
		} else {
			o.Warnings = append(slices.Clip(o.Warnings), "only one frame is selected, so it gives no motion")
		}
	}
	if r.failure != nil {
		o.Skipped, o.Err = false, r.failure.err
		if r.failure.results != nil {
			o.Frames = *r.failure.results
		}
	}
	return o
}

func (j *Job) register(r *Reading) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.readings[r.outcome.Input] = r
}

// Fail stops an input, and makes err its failure. Only an input's first failure counts.
func (j *Job) Fail(input int, err error) { j.fail(input, failure{err: err}) }

// FailAfter is Fail for a stage that withholds the rest of the input's results, and has given that many.
func (j *Job) FailAfter(input, results int, err error) { j.fail(input, failure{err, &results}) }

func (j *Job) fail(input int, f failure) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.readings[input]
	if r == nil || r.failure != nil {
		return
	}
	r.failure = &f
	if r.stop != nil {
		r.stop(f.err)
	}
}

// Outcome returns that of an input whose end has come down the stream. It is false for an input that is not the job's.
func (j *Job) Outcome(input int) (Outcome, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, isOwn := j.readings[input]
	if !isOwn {
		return Outcome{}, false
	}
	return r.Outcome(), true
}

// Forget drops an input that has been reported.
func (j *Job) Forget(input int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.readings, input)
	if j.Source.Recorder != nil {
		j.Source.Recorder.EndInput(input)
	}
}

// Unreported returns the outcomes of the inputs that were started and not reported, once the pipeline has stopped for
// that cause.
func (j *Job) Unreported(cause error) (outcomes []Outcome) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, input := range slices.Sorted(maps.Keys(j.readings)) {
		outcomes = append(outcomes, j.readings[input].stoppedOutcome(cause))
	}
	return outcomes
}

func (r *Reading) stoppedOutcome(cause error) Outcome {
	o := r.Outcome()
	o.Stopped = true
	hasFailed := o.Err != nil && !o.Skipped && (!r.wasInterrupted || r.failure != nil)
	switch {
	case hasFailed || r.outcome.Skipped:
	case o.Live && o.Frames > 0: // being stopped is how a camera's job ends
		o.Err, o.Damage, o.Fault = nil, nil, r.lastFault
	default: // even a file that was read to its end has results that never arrived
		o.Skipped, o.Err = true, cmp.Or(r.lastFault, cause)
	}
	return o
}
