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

// errAlreadyTold ends a job whose failures are on standard error already.
var errAlreadyTold = errors.New("an input failed")

// ledger follows a job's inputs: it shows progress, tells of each one's trouble, and writes the report.
type ledger struct {
	inputs   []source.Input
	progress *progress
	report   *sink.Lines
	// out, if set, has the inputs' own outputs.
	out inputOutputs
	job *jobFlags

	// finished holds the inputs that an earlier job did.
	ended, finished          []bool
	routes                   map[string]source.Route
	failures                 []string
	worked, resumed, dropped int
	err                      error

	// mu guards the rest, which the inputs' goroutines share.
	mu sync.Mutex
	// unrepeatable holds the live inputs and pipes, whose results cannot be had again. faults holds the last one told.
	unrepeatable map[int]bool
	faults       map[int]string
	// soFar holds what is known of the inputs that have not ended, for a job that is stopped.
	soFar map[int]*vidinfer.Report
}

type inputOutputs interface {
	Resume(input int) (bool, error)
	EndInput(input int, ending sink.Ending) error
}

// follow hooks a ledger into the config. The job's other outputs are named so that none overwrites another.
func (f *inputFlags) follow(ctx context.Context, inputs []source.Input, outputs ...string) (t *ledger, err error) {
	if err := atomicfile.CheckOverwrites(slices.Concat(inputs, f.alsoRead), append(outputs, f.report)...); err != nil {
		return nil, wrongCall{err}
	}
	t = &ledger{
		inputs: inputs, progress: newProgress(len(inputs)), job: &f.job, ended: make([]bool, len(inputs)), finished: make([]bool, len(inputs)),
		routes: map[string]source.Route{}, unrepeatable: map[int]bool{}, faults: map[int]string{}, soFar: map[int]*vidinfer.Report{},
	}
	if f.report != "" {
		if t.report, err = sink.CreateLines(ctx, f.report); err != nil {
			return nil, err
		}
	}
	f.Config.OnOpen, f.Config.OnChange, f.Config.OnDone = t.opened, t.changed, t.done
	f.Config.Skip = func(input int) bool { return t.finished[input] }
	return t, nil
}

// writeTo comes before the job starts. With --resume it finds what is finished.
func (t *ledger) writeTo(out inputOutputs) (err error) {
	t.out = out
	for input := 0; t.job.resume && input < len(t.inputs) && err == nil; input++ {
		t.finished[input], err = out.Resume(input)
	}
	return err
}

func (t *ledger) opened(input int, info source.Info) {
	t.progress.opened(input, info)
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.unrepeatable, input); info.Live || t.inputs[input].IsPipe() {
		t.unrepeatable[input] = true
	}
}

// reportSoFar needs the lock.
func (t *ledger) reportSoFar(input int) *vidinfer.Report {
	if t.soFar[input] == nil {
		t.soFar[input] = &vidinfer.Report{Source: t.inputs[input].Source(), Input: input, Status: vidinfer.Skipped}
	}
	return t.soFar[input]
}

func (t *ledger) count(stamps []interop.Stamp) {
	t.progress.add(len(stamps))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stamp := range stamps {
		r := t.reportSoFar(stamp.Input)
		r.Frames, r.Dropped = r.Frames+1, r.Dropped+stamp.Dropped
	}
}

// changed tells of a fault once, however often it is retried.
func (t *ledger) changed(c vidinfer.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.reportSoFar(c.Input)
	if r.Err = c.Fault; c.Fault != nil {
		r.Faults++
	}
	switch {
	case c.Fault == nil:
		r.Status, r.Route = vidinfer.OK, c.Route
		delete(t.faults, c.Input)
		t.tell("%s: streaming by %s", c.Source, c.Route)
		t.warnOfFallback(c.Source, c.Route)
	case c.Fault.Error() != t.faults[c.Input]:
		t.faults[c.Input] = c.Fault.Error()
		t.tell("%s: %v; retrying", c.Source, c.Fault)
	}
}

func (t *ledger) done(r vidinfer.Report) {
	t.progress.ended(r)
	if t.finished[r.Input] {
		t.resumed++
		t.write(r)
		return
	}
	ending := sink.Finish
	t.mu.Lock()
	switch delete(t.soFar, r.Input); {
	case r.Status == vidinfer.Damaged && t.inputs[r.Input].IsURL(): // the network may do better next time
		ending = sink.FinishUnrecorded
	case r.Status != vidinfer.Failed:
	case t.unrepeatable[r.Input] && r.Frames > 0:
		ending = sink.KeepPartial
	default:
		ending = sink.Discard
	}
	t.mu.Unlock()
	if t.out != nil {
		if err := t.out.EndInput(r.Input, ending); err != nil {
			r.Status, r.Frames, r.Err = vidinfer.Failed, 0, err
		}
	}
	if t.dropped += r.Dropped; r.Status == vidinfer.Failed {
		t.failures = append(t.failures, printable(fmt.Sprintf("%s: %v", r.Source, r.Err)))
		t.tell("%s: %v", r.Source, r.Err)
	} else {
		t.worked++
		t.routes[r.Route.String()] = r.Route
		t.warn(r)
	}
	t.write(r)
}

// fatal returns an error from a job's loop, unless it is one input's, which done has told of.
func (t *ledger) fatal(err error) error {
	if _, ok := errors.AsType[*vidinfer.InputError](err); ok {
		err = nil
	}
	return cmp.Or(err, t.err)
}

// consume writes a job's batches, each of which holds the results of some frames, until the end or a fatal error.
func consume[B any](t *ledger, batches iter.Seq2[*B, error], write func(*B) ([]interop.Stamp, error)) error {
	for batch, err := range batches {
		if batch != nil {
			var stamps []interop.Stamp
			stamps, err = write(batch)
			t.count(stamps)
		}
		if err := t.fatal(err); err != nil {
			return err
		}
	}
	return nil
}

// closeOutputs ends the outputs of a job that ended with err, and returns the job's error.
func (t *ledger) closeOutputs(ctx context.Context, out interface{ Close(sink.Ending) error }, err error) error {
	finishing.Store(true)
	defer finishing.Store(false)
	return cmp.Or(out.Close(t.ending(ctx, err)), err)
}

// ending says what becomes of the outputs of a job that ended with err.
func (t *ledger) ending(ctx context.Context, err error) sink.Ending {
	switch {
	case err == nil && t.worked+t.resumed > 0:
		return sink.Finish
	case err != nil && ctx.Err() != nil || len(t.unrepeatable) > 0 && t.progress.frames > 0:
		return sink.KeepPartial
	}
	return sink.Discard
}

// close finishes the report of a job that ended with err, and returns the command's error.
func (t *ledger) close(err error) error {
	t.progress.clear()
	t.err = cmp.Or(t.err, t.job.close(t, err))
	for index, ended := range t.ended {
		if ended {
			continue
		}
		// Being stopped is how a live input that has worked ends. One that is down keeps its fault.
		r := t.reportSoFar(index)
		if r.Status == vidinfer.OK {
			t.tell("%s: %d results, %d frames dropped, %d faults", r.Source, r.Frames, r.Dropped, r.Faults)
		} else {
			r.Err = cmp.Or(r.Err, err)
		}
		t.write(*r)
		delete(t.soFar, index)
	}
	if t.report != nil {
		t.err = cmp.Or(t.err, t.report.Close(sink.Finish))
	}
	if len(t.failures) == 0 {
		return cmp.Or(err, t.err)
	}
	if len(t.inputs) > 1 {
		fmt.Fprintf(os.Stderr, "vidinfer: %d of %d inputs failed:\n  %s\n", len(t.failures), len(t.inputs), strings.Join(t.failures, "\n  "))
	}
	return cmp.Or(err, t.err, errAlreadyTold)
}
