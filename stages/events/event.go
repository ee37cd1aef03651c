// Package events turns tracks into events: a track's start and end, its crossing of a line, and its entering and
// leaving of a zone.
//
// A [Detector] follows one input. In a graph, the stage Job.Events of package vidinfer has a detector for each input.
package events

import (
	"time"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Kind says what has happened.
type Kind string

// The kinds of event.
const (
	// Start and End are at a track's first and last frame.
	Start Kind = "start"
	End   Kind = "end"
	// Cross is for a line, and Enter and Exit are for a zone.
	Cross Kind = "cross"
	Enter Kind = "enter"
	Exit  Kind = "exit"
	// Down and Up say that a live input has stopped giving pictures, and that it gives them again. They have no track.
	Down Kind = "down"
	Up   Kind = "up"
)

// Direction is the way in which a line was crossed.
type Direction string

// Forward is from left to right over a line that is drawn from the top down, and upwards over a line that is drawn from
// left to right. Swapping a line's ends swaps its directions.
const (
	Forward  Direction = "forward"
	Backward Direction = "backward"
)

// Event is something that happened at one frame.
type Event struct {
	interop.Stamp
	Kind Kind

	// Track, Label and Box describe the object. Track is 0 for Down and Up.
	Track int
	Label string
	Box   infer.Box

	// Line and Direction are set for Cross.
	Line      string
	Direction Direction
	// Zone is set for Enter and Exit. Dwell is set for Exit, and is the time since Enter.
	Zone  string
	Dwell time.Duration
	// Error is the cause of Down.
	Error string

	// Snapshot and Clip are the paths of the event's files, which a sink sets.
	Snapshot, Clip string
}

// MarshalJSON returns the line that the command writes for the event.
func (e Event) MarshalJSON() ([]byte, error) {
	frame := jsonline.FieldsOf(e.Stamp)
	line := jsonline.Event{
		Source: frame.Source, Frame: frame.Frame, Time: frame.Time, Received: frame.Received, Event: string(e.Kind),
		Track: e.Track, Label: e.Label, Line: e.Line, Direction: string(e.Direction), Zone: e.Zone, Error: e.Error,
		Snapshot: e.Snapshot, Clip: e.Clip,
	}
	if e.Track != 0 {
		line.Box = new([4]float64)
		for i, coordinate := range e.Box {
			line.Box[i] = jsonline.Round(coordinate, 1)
		}
	}
	if e.Kind == Exit {
		line.Dwell = new(float64(e.Dwell) / 1e9)
	}
	return jsonline.Marshal(&line)
}

// Counts holds an input's lines and zones, each with what has happened there since the input began.
type Counts struct {
	Lines []LineCount
	Zones []ZoneCount
}

// LineCount counts a line's crossings in each [Direction].
type LineCount struct {
	Line
	Forward, Backward int
}

// ZoneCount counts the tracks that are in a zone now, and the times that a track has entered it.
type ZoneCount struct {
	Zone
	Inside, Entered int
}
