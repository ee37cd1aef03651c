package options

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/events"
)

// Events holds the flags that say which events to find.
type Events struct {
	IsOn         bool
	lines, zones []string
	rules        events.Rules
}

// AddEvents adds --events, --line and --zone.
func AddEvents(flags *pflag.FlagSet) *Events {
	f := new(Events)
	flags.BoolVar(&f.IsOn, "events", false,
		"track objects, and write a line for each event (start, end, cross, enter, exit), not for each frame")
	flags.StringArrayVar(&f.lines, "line", nil,
		"report the tracks that cross the line `NAME=X1,Y1,X2,Y2`; can be repeated")
	flags.StringArrayVar(&f.zones, "zone", nil,
		"report the tracks that enter and exit the polygon `NAME=X,Y,X,Y,…`; can be repeated")
	return f
}

// Check finds usage errors, and reads the lines and zones.
func (f *Events) Check() (err error) {
	switch {
	case !f.IsOn && len(f.lines) > 0:
		return errors.New("--line needs --events")
	case !f.IsOn && len(f.zones) > 0:
		return errors.New("--zone needs --events")
	}
	f.rules, err = events.ParseRules(f.lines, f.zones)
	return err
}

// Config returns the config for finding the events of a task, once the flags have been checked.
func (f *Events) Config(task vidinfer.Task) events.Config {
	// The time-out must not end a track that the tracker still looks for.
	return events.Config{Rules: f.rules, Timeout: max(events.DefaultTimeout, 2*task.TrackConfig.MaxLost)}
}
