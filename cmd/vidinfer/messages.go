package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

func (t *ledger) tell(format string, args ...any) {
	t.progress.clear()
	fmt.Fprintln(os.Stderr, "vidinfer:", printable(fmt.Sprintf(format, args...)))
}

func (t *ledger) note(text string) { t.tell("%s", text) }

// printable keeps a file's name from acting on the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (t *ledger) warnOfFallback(name string, route source.Route) {
	if route.Fallback {
		t.tell("%s: decoded in software (%s)", name, route.Reasons[len(route.Reasons)-1])
	}
}

func (t *ledger) warn(r vidinfer.Report) {
	if r.Status == vidinfer.Damaged {
		t.tell("warning: %s: %v", r.Source, r.Err)
	}
	t.warnOfFallback(r.Source, r.Route)
	for _, warning := range r.Warnings {
		t.tell("warning: %s: %s", r.Source, warning)
	}
}

// route names the ways that the inputs took.
func (t *ledger) route() string {
	return strings.Join(slices.Sorted(maps.Keys(t.routes)), " and ")
}

// summarize says what a job that ran to its end did.
func (t *ledger) summarize(unit string) {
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
