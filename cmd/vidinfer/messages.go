package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

// printf prints a line on standard error, in place of the progress bar.
func (r *reporter) printf(format string, args ...any) {
	r.progress.clear()
	fmt.Fprintln(os.Stderr, "vidinfer:", forTerminal(fmt.Sprintf(format, args...)))
}

func (r *reporter) note(text string) { r.printf("%s", text) }

func (r *reporter) warnOfFallback(name string, route source.Route) {
	if route.Fallback {
		r.printf("%s: decoded in software (%s)", name, route.Reasons[len(route.Reasons)-1])
	}
}

func (r *reporter) warn(report vidinfer.Report) {
	if report.Status == vidinfer.Damaged {
		r.printf("warning: %s: %v", report.Source, report.Err)
	}
	r.warnOfFallback(report.Source, report.Route)
	for _, warning := range report.Warnings {
		r.printf("warning: %s: %s", report.Source, warning)
	}
}

// route names the routes that the inputs took.
func (r *reporter) route() string {
	return strings.Join(slices.Sorted(maps.Keys(r.routes)), " and ")
}

// summarizeModel is summarize for a job with a model, which ran on that many frames.
func (r *reporter) summarizeModel(task vidinfer.Task, modelRuns int) {
	r.summarize()
	if task.Gate && modelRuns > 0 {
		r.printf("the model ran on %d of them", modelRuns)
	}
}

// summarize prints the totals of a job that ran to its end.
func (r *reporter) summarize() {
	if r.succeeded > 0 {
		r.printf("%s by %s", r.progress.summary(), r.route())
	}
	if r.dropped > 0 {
		r.printf("%d live frames were dropped to keep up", r.dropped)
	}
	if r.resumed > 0 {
		r.printf("%d of %d inputs were finished already", r.resumed, len(r.inputs))
	}
}
