package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/source"
)

// listChange is what a job must do to follow a list. An input that must be opened again is both removed and added.
type listChange struct {
	removed        []string
	added, updated []source.Input
}

// compare matches inputs by their source, as a roster does. It needs the lock.
func (w *follower) compare(before, after []source.Input) (change listChange) {
	old, now := bySource(before), bySource(after)
	isOpen := map[string]bool{}
	for name := range maps.Values(w.open) {
		isOpen[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if now[name] == nil {
			change.removed = append(change.removed, name)
		}
	}
	for _, in := range after {
		name := in.Source()
		was, is := old[name], now[name]
		delete(now, name)
		switch {
		case is == nil || reflect.DeepEqual(was, is):
		case isOpen[name] && len(was) == 1 && len(is) == 1 && isReadAlike(was[0], in):
			change.updated = append(change.updated, in)
		case was == nil:
			change.added = append(change.added, is...)
		default:
			change.removed = append(change.removed, name)
			change.added = append(change.added, is...)
		}
	}
	return change
}

// bySource leaves out the inputs that stand for a list's bad lines.
func bySource(inputs []source.Input) map[string][]source.Input {
	groups := map[string][]source.Input{}
	for _, in := range inputs {
		if _, err := (source.Config{}).For(in); err == nil {
			groups[in.Source()] = append(groups[in.Source()], in)
		}
	}
	return groups
}

// isReadAlike reports whether two inputs differ only in what can change while an input is open.
func isReadAlike(a, b source.Input) bool {
	b.Lines, b.Zones, b.Classes = a.Lines, a.Zones, a.Classes
	return reflect.DeepEqual(a, b)
}

func (c listChange) String() string {
	const maxNamed = 5
	sources := func(inputs []source.Input) (names []string) {
		for _, in := range inputs {
			names = append(names, in.Source())
		}
		return names
	}
	var parts []string
	describe := func(verb string, names []string) {
		if len(names) > maxNamed {
			parts = append(parts, fmt.Sprintf("%s %d inputs", verb, len(names)))
		} else if len(names) > 0 {
			parts = append(parts, verb+" "+strings.Join(names, ", "))
		}
	}
	describe("removed", c.removed)
	describe("added", sources(c.added))
	describe("changed", sources(c.updated))
	return strings.Join(parts, "; ")
}
