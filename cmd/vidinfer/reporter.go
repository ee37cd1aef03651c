package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// reporter follows a job's inputs. It shows progress, prints each input's errors and warnings, ends each input's own
// outputs, and writes the file of --report.
type reporter struct {
	// inputs are those that the job starts with.
	inputs   []source.Input
	progress *progress
	report   *sink.Lines
	// outputs is nil for a job that writes no results.
	outputs inputOutputs
	job     *jobFlags

	// ended marks the inputs whose line of the report has been written.
	ended map[int]bool
	// finishedBefore marks the inputs that an earlier job finished, which --resume skips.
	finishedBefore map[int]bool
	// written counts the results of each input that has not ended. stopped holds the reports of the inputs that the
	// job's end cut short, until the job's error is known.
	written map[int]written
	stopped map[int]vidinfer.Report
	// routes holds each distinct route that an input took, by its text.
	routes   map[string]source.Route
	failures []string
	// succeeded and resumed count inputs, and dropped counts live frames.
	succeeded, resumed, dropped int
	// err is the first failure to write the report or to close a service.
	err error

	// mu guards the remaining fields, which the inputs' goroutines share.
	mu sync.Mutex
	// added holds the inputs that a list has added since the start.
	added []source.Input
	// unrepeatable holds the live inputs and pipes, whose results cannot be made again.
	unrepeatable map[int]bool
	// lastFaults holds the last fault that was printed for each live input.
	lastFaults map[int]string
}

// written is what an output holds of one input.
type written struct{ results, dropped int }

// inputOutputs is the part of a sink that deals with each input's own files.
type inputOutputs interface {
	Resume(input int) (bool, error)
	EndInput(input int, ending sink.Ending) error
}

// newReporter hooks a reporter into the config. It takes the job's outputs to check that none of them, nor the report,
// overwrites an input or another output.
func (f *inputFlags) newReporter(ctx context.Context, inputs []source.Input, outputs ...string) (*reporter, error) {
	if err := atomicfile.CheckOverwrites(slices.Concat(inputs, f.alsoRead), append(outputs, f.report)...); err != nil {
		return nil, usageError{err}
	}
	r := &reporter{
		inputs:         inputs,
		progress:       newProgress(len(inputs)),
		job:            &f.job,
		ended:          map[int]bool{},
		finishedBefore: map[int]bool{},
		routes:         map[string]source.Route{},
		unrepeatable:   map[int]bool{},
		lastFaults:     map[int]string{},
		written:        map[int]written{},
		stopped:        map[int]vidinfer.Report{},
	}
	if f.report != "" {
		report, err := sink.CreateLines(ctx, f.report)
		if err != nil {
			return nil, err
		}
		r.report = report
	}
	f.Config.OnOpen, f.Config.OnChange, f.Config.OnDone = r.opened, r.changed, r.done
	f.Config.Skip = func(input int) bool { return r.finishedBefore[input] }
	return r, nil
}

// setOutputs must be called before the job starts. With --resume, it finds the inputs that are finished already.
func (r *reporter) setOutputs(outputs inputOutputs) error {
	r.outputs = outputs
	if !r.job.resume {
		return nil
	}
	for input := range r.inputs {
		isFinished, err := outputs.Resume(input)
		if err != nil {
			return err
		}
		if isFinished {
			r.finishedBefore[input] = true
			r.progress.skipInput()
		}
	}
	return nil
}

// addInput returns the number of an input that is about to join the job.
func (r *reporter) addInput(in source.Input) int {
	r.progress.addInput()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.added = append(r.added, in)
	return len(r.inputs) + len(r.added) - 1
}

// allInputs returns every input that the job has had.
func (r *reporter) allInputs() []source.Input {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.inputs, r.added)
}

// inputAt needs the lock while the job runs.
func (r *reporter) inputAt(input int) source.Input {
	if input < len(r.inputs) {
		return r.inputs[input]
	}
	return r.added[input-len(r.inputs)]
}

func (r *reporter) opened(input int, info source.Info) {
	r.progress.opened(input, info)
	r.mu.Lock()
	defer r.mu.Unlock()
	if info.Live || r.inputAt(input).IsPipe() {
		r.unrepeatable[input] = true
	} else {
		delete(r.unrepeatable, input)
	}
}

// count records that a result has been written for each stamp.
func (r *reporter) count(stamps []interop.Stamp) {
	r.progress.add(len(stamps))
	for _, stamp := range stamps {
		w := r.written[stamp.Input]
		r.written[stamp.Input] = written{w.results + 1, w.dropped + stamp.Dropped}
	}
}

// changed prints a live input's new state. A fault is printed once, however often the connection is retried.
func (r *reporter) changed(change vidinfer.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change.Fault == nil {
		delete(r.lastFaults, change.Input)
		r.printf("%s: streaming by %s", change.Source, change.Route)
		r.warnOfFallback(change.Source, change.Route)
		return
	}
	if fault := change.Fault.Error(); fault != r.lastFaults[change.Input] {
		r.lastFaults[change.Input] = fault
		r.printf("%s: %s; retrying", change.Source, fault)
	}
}

func (r *reporter) done(report vidinfer.Report) {
	if report.Stopped { // closing the outputs ends this input's files
		r.stopped[report.Input] = report
		return
	}
	if r.finishedBefore[report.Input] {
		r.resumed++
		r.writeReport(report)
		return
	}
	r.progress.ended(report)
	delete(r.written, report.Input)
	if r.outputs != nil {
		if err := r.outputs.EndInput(report.Input, report.Ending()); err != nil {
			report.Status, report.Frames, report.Err = vidinfer.Failed, 0, err
		}
	}
	r.dropped += report.Dropped
	if report.Status == vidinfer.Failed {
		message := fmt.Sprintf("%s: %v", report.Source, report.Err)
		r.failures = append(r.failures, forTerminal(message))
		r.note(message)
	} else {
		r.succeeded++
		r.routes[report.Route.String()] = report.Route
		r.warn(report)
	}
	r.writeReport(report)
}

// fatal returns the error that ends a job's loop, if there is any. The failure of a single input does not end the
// loop, and done has printed it.
func (r *reporter) fatal(err error) error {
	if _, ok := errors.AsType[*vidinfer.InputError](err); ok {
		err = nil
	}
	return cmp.Or(err, r.err)
}

// consume writes a job's batches until the end, or until a fatal error. The write function returns the stamps of the
// frames whose results the batch holds.
func consume[B any](r *reporter, batches iter.Seq2[*B, error], write func(*B) ([]interop.Stamp, error)) error {
	for batch, err := range batches {
		if batch != nil {
			var stamps []interop.Stamp
			stamps, err = write(batch)
			r.count(stamps)
		}
		if err := r.fatal(err); err != nil {
			return err
		}
	}
	return nil
}

// closeOutputs ends the outputs of a job that ended with err, and returns the job's error.
func (r *reporter) closeOutputs(ctx context.Context, outputs interface{ Close(sink.Ending) error }, err error) error {
	finishing.Store(true)
	defer finishing.Store(false)
	return cmp.Or(outputs.Close(r.jobEnding(ctx, err)), err)
}

// jobEnding says what becomes of the outputs of a job that ended with err.
func (r *reporter) jobEnding(ctx context.Context, err error) sink.Ending {
	wasStopped := err != nil && ctx.Err() != nil
	hasUnrepeatableResults := len(r.unrepeatable) > 0 && r.progress.results > 0
	switch {
	case err == nil && r.succeeded+r.resumed > 0:
		return sink.Finish
	case wasStopped || hasUnrepeatableResults:
		return sink.KeepPartial
	}
	return sink.Discard
}

// close finishes the report of a job that ended with err, and returns the command's error.
func (r *reporter) close(err error) error {
	r.progress.clear()
	r.err = cmp.Or(r.err, r.job.close(r, err))
	count := len(r.inputs) + len(r.added)
	for input := range count {
		if !r.ended[input] {
			r.reportUnfinished(input, err)
		}
	}
	if r.report != nil {
		r.err = cmp.Or(r.err, r.report.Close(sink.Finish))
	}
	if len(r.failures) == 0 {
		return cmp.Or(err, r.err)
	}
	if count > 1 {
		list := strings.Join(r.failures, "\n  ")
		fmt.Fprintf(os.Stderr, "vidinfer: %d of %d inputs failed:\n  %s\n", len(r.failures), count, list)
	}
	return cmp.Or(err, r.err, errAlreadyPrinted)
}

// reportUnfinished reports an input that had not ended when the job did. Being stopped is the normal end of a live
// input that has worked, so it gets no error from the job. An input that is down keeps its own fault.
func (r *reporter) reportUnfinished(input int, jobErr error) {
	report, wasStarted := r.stopped[input]
	if !wasStarted {
		report = vidinfer.Report{Source: r.inputAt(input).Source(), Input: input, Status: vidinfer.Skipped}
	}
	report.Frames, report.Dropped = r.written[input].results, r.written[input].dropped
	if report.Status == vidinfer.OK {
		r.printf("%s: %d results, %d frames dropped, %d faults", report.Source, report.Frames, report.Dropped, report.Faults)
	} else if report.Status == vidinfer.Skipped && report.Faults == 0 {
		report.Err = jobErr
	}
	r.writeReport(report)
}
