package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// errAlreadyTold ends a job whose failures are on standard error already.
var errAlreadyTold = errors.New("an input failed")

// tracker follows a job's inputs: it shows progress, tells of each one's trouble, and writes the report.
type tracker struct {
	inputs   []source.Input
	progress *progress
	report   *sink.Lines
	// out, if set, has the inputs' own outputs.
	out inputOutputs
	job *jobFlags

	// finished holds the inputs that an earlier job did.
	ended, finished          []bool
	routes                   map[string]int
	failures                 []string
	worked, resumed, dropped int
	err                      error

	// mu guards the rest, which the inputs' goroutines share.
	mu sync.Mutex
	// unrepeatable holds the live inputs and pipes, whose results cannot be had again. faults holds the last one told.
	unrepeatable map[int]bool
	faults       map[int]string
}

type inputOutputs interface {
	Resume(input int) (bool, error)
	EndInput(input int, ending sink.Ending) error
}

type reportLine struct {
	Source   string          `json:"source"`
	Status   vidinfer.Status `json:"status"`
	Frames   int             `json:"frames"`
	Dropped  int             `json:"dropped,omitempty"`
	Faults   int             `json:"faults,omitempty"`
	Route    *source.Route   `json:"route"`
	Error    *string         `json:"error"`
	Warnings []string        `json:"warnings,omitempty"`
}

// track hooks a tracker into the config. The job's other outputs are named so that none overwrites another.
func (f *inputFlags) track(inputs []source.Input, outputs ...string) (t *tracker, err error) {
	if err := sink.CheckOverwrites(slices.Concat(inputs, f.alsoRead), append(outputs, f.report)...); err != nil {
		return nil, wrongCall{err}
	}
	t = &tracker{
		inputs: inputs, progress: newProgress(len(inputs)), job: &f.job, ended: make([]bool, len(inputs)), finished: make([]bool, len(inputs)),
		routes: map[string]int{}, unrepeatable: map[int]bool{}, faults: map[int]string{},
	}
	if f.report != "" {
		if t.report, err = sink.CreateLines(f.report); err != nil {
			return nil, err
		}
	}
	f.config.OnOpen, f.config.OnChange, f.config.OnDone = t.opened, t.changed, t.done
	f.config.Skip = func(input int) bool { return t.finished[input] }
	return t, nil
}

// writeTo comes before the job starts. With --resume it finds what is finished.
func (t *tracker) writeTo(out inputOutputs) (err error) {
	t.out = out
	for input := 0; t.job.resume && input < len(t.inputs) && err == nil; input++ {
		t.finished[input], err = out.Resume(input)
	}
	return err
}

func (t *tracker) opened(input int, info source.Info) {
	t.progress.opened(input, info)
	if info.Live || t.inputs[input].Path == "-" {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.unrepeatable[input] = true
	}
}

// changed tells of a fault once, however often it is retried.
func (t *tracker) changed(c vidinfer.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case c.Fault == nil:
		delete(t.faults, c.Input)
		t.tell("%s: streaming by %s", c.Source, c.Route)
		t.warnOfFallback(c.Source, c.Route)
	case c.Fault.Error() != t.faults[c.Input]:
		t.faults[c.Input] = c.Fault.Error()
		t.tell("%s: %v; retrying", c.Source, c.Fault)
	}
}

func (t *tracker) done(r vidinfer.Report) {
	t.progress.ended(r)
	if t.finished[r.Input] {
		t.resumed++
		t.write(r)
		return
	}
	ending := sink.Publish
	if r.Status == vidinfer.Failed {
		t.mu.Lock()
		ending = map[bool]sink.Ending{false: sink.Discard, true: sink.KeepPartial}[t.unrepeatable[r.Input] && r.Frames > 0]
		t.mu.Unlock()
	}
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
		t.routes[r.Route.String()]++
		t.warn(r)
	}
	t.write(r)
}

func (t *tracker) warnOfFallback(name string, route source.Route) {
	if route.Fallback {
		t.tell("%s: decoded in software (%s)", name, route.Reasons[len(route.Reasons)-1])
	}
}

func (t *tracker) warn(r vidinfer.Report) {
	if r.Status == vidinfer.Damaged {
		t.tell("warning: %s: %v", r.Source, r.Err)
	}
	t.warnOfFallback(r.Source, r.Route)
	for _, warning := range r.Warnings {
		t.tell("warning: %s: %s", r.Source, warning)
	}
}

func (t *tracker) tell(format string, args ...any) {
	t.progress.clear()
	fmt.Fprintln(os.Stderr, "vidinfer:", printable(fmt.Sprintf(format, args...)))
}

// printable keeps a file's name from acting on the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (t *tracker) write(r vidinfer.Report) {
	t.ended[r.Input] = true
	if t.report == nil {
		return
	}
	line := reportLine{Source: r.Source, Status: r.Status, Frames: r.Frames, Dropped: r.Dropped, Faults: r.Faults, Warnings: r.Warnings}
	if r.Route.Decoder != "" {
		line.Route = &r.Route
	}
	if r.Err != nil {
		line.Error = new(r.Err.Error())
	}
	t.err = cmp.Or(t.err, t.report.Write(line))
}

// fatal returns an error from a job's loop, unless it is one input's, which done has told of.
func (t *tracker) fatal(err error) error {
	if _, ok := errors.AsType[*vidinfer.InputError](err); ok {
		err = nil
	}
	return cmp.Or(err, t.err)
}

// consume writes a job's batches, each of which counts for some frames, until the end or a fatal error.
func consume[B any](t *tracker, batches iter.Seq2[*B, error], write func(*B) (frames int, err error)) error {
	for batch, err := range batches {
		if batch != nil {
			var frames int
			frames, err = write(batch)
			t.progress.add(frames)
		}
		if err := t.fatal(err); err != nil {
			return err
		}
	}
	return nil
}

// ending says what becomes of the outputs of a job that ended with err.
func (t *tracker) ending(ctx context.Context, err error) sink.Ending {
	switch {
	case err == nil && t.worked+t.resumed > 0:
		return sink.Publish
	case err != nil && ctx.Err() != nil || len(t.unrepeatable) > 0 && t.progress.frames > 0:
		return sink.KeepPartial
	}
	return sink.Discard
}

// close finishes the report of a job that ended with err, and returns the command's error.
func (t *tracker) close(err error) error {
	t.progress.clear()
	t.err = cmp.Or(t.err, t.job.close(t, err))
	for index, ended := range t.ended {
		if !ended {
			t.write(vidinfer.Report{Source: t.inputs[index].Source(), Input: index, Status: vidinfer.Skipped, Err: err})
		}
	}
	if t.report != nil {
		t.err = cmp.Or(t.err, t.report.Close(sink.Publish))
	}
	if len(t.failures) == 0 {
		return cmp.Or(err, t.err)
	}
	if len(t.inputs) > 1 {
		fmt.Fprintf(os.Stderr, "vidinfer: %d of %d inputs failed:\n  %s\n", len(t.failures), len(t.inputs), strings.Join(t.failures, "\n  "))
	}
	return cmp.Or(err, t.err, errAlreadyTold)
}

// route names the ways that the inputs took.
func (t *tracker) route() string {
	return strings.Join(slices.Sorted(maps.Keys(t.routes)), " and ")
}

// summarize says what a job that ran to its end did.
func (t *tracker) summarize(unit string) {
	if t.worked > 0 {
		t.tell("%s by %s", t.progress.summary(unit), t.route())
	}
	if t.dropped > 0 {
		t.tell("%d live frames were dropped to keep up", t.dropped)
	}
	if t.resumed > 0 {
		t.tell("%d of %d inputs were finished already", t.resumed, len(t.inputs))
	}
}
