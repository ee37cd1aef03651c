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
	// onDone, if set, ends an input's own outputs.
	onDone func(input int, ending sink.Ending) error

	ended          []bool
	routes         map[string]int
	failed, worked int
	err            error
}

type reportLine struct {
	Source   string          `json:"source"`
	Status   vidinfer.Status `json:"status"`
	Frames   int             `json:"frames"`
	Route    *source.Route   `json:"route"`
	Error    *string         `json:"error"`
	Warnings []string        `json:"warnings,omitempty"`
}

// track hooks a tracker into the config. The job's other outputs are named so that none overwrites another.
func (f *inputFlags) track(inputs []source.Input, outputs ...string) (t *tracker, err error) {
	if err := sink.CheckOverwrites(slices.Concat(inputs, f.alsoRead), append(outputs, f.report)...); err != nil {
		return nil, wrongCall{err}
	}
	t = &tracker{inputs: inputs, progress: newProgress(len(inputs)), ended: make([]bool, len(inputs)), routes: map[string]int{}}
	if f.report != "" {
		if t.report, err = sink.CreateLines(f.report); err != nil {
			return nil, err
		}
	}
	f.config.OnOpen, f.config.OnDone = t.progress.opened, t.done
	return t, nil
}

func (t *tracker) done(r vidinfer.Report) {
	t.progress.ended(r)
	ending := sink.Publish
	if r.Status == vidinfer.Failed {
		ending = sink.Discard
	}
	if t.onDone != nil {
		if err := t.onDone(r.Input, ending); err != nil {
			r.Status, r.Frames, r.Err = vidinfer.Failed, 0, err
		}
	}
	if r.Status == vidinfer.Failed {
		t.failed++
		t.tell("%s: %v", r.Source, r.Err)
	} else {
		t.worked++
		t.routes[r.Route.String()]++
		t.warn(r)
	}
	t.write(r)
}

func (t *tracker) warn(r vidinfer.Report) {
	if r.Status == vidinfer.Damaged {
		t.tell("warning: %s: %v", r.Source, r.Err)
	}
	if r.Route.Fallback {
		t.tell("%s: decoded in software (%s)", r.Source, r.Route.Reasons[len(r.Route.Reasons)-1])
	}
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
	line := reportLine{Source: r.Source, Status: r.Status, Frames: r.Frames, Warnings: r.Warnings}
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
	case err != nil && ctx.Err() != nil:
		return sink.KeepPartial
	case err != nil || t.worked == 0:
		return sink.Discard
	}
	return sink.Publish
}

// close finishes the report of a job that ended with err, and returns the command's error.
func (t *tracker) close(err error) error {
	t.progress.clear()
	for index, ended := range t.ended {
		if !ended {
			t.write(vidinfer.Report{Source: t.inputs[index].Source(), Input: index, Status: vidinfer.Skipped, Err: err})
		}
	}
	if t.report != nil {
		t.err = cmp.Or(t.err, t.report.Close(sink.Publish))
	}
	switch err = cmp.Or(err, t.err); {
	case err != nil || t.failed == 0:
		return err
	case len(t.inputs) == 1:
		return errAlreadyTold
	}
	return fmt.Errorf("%d of %d inputs failed", t.failed, len(t.inputs))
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
}
