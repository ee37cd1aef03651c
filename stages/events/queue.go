package events

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// forever is later than any event.
const forever = time.Duration(math.MaxInt64)

// queue puts events in order of time. They are found out of order, since each takes its own time to confirm.
type queue struct {
	waiting []queued
	// told is the stamp of the latest event that has left the queue.
	told interop.Stamp
}

type queued struct {
	Event
	// moment orders the events of one frame. At a low frame rate, one step may cross several boundaries.
	moment time.Duration
}

func (q *queue) add(event Event, moment time.Duration) {
	if event.Kind == Start {
		moment = -forever
	}
	q.waiting = append(q.waiting, queued{event, moment})
}

// addLast adds an event that follows all others of its frame.
func (q *queue) addLast(event Event) { q.add(event, forever) }

// take removes the events up to and including a time. An event that is older than one which was taken before gets that
// event's stamp, so that time never runs backwards.
func (q *queue) take(until time.Duration) (events []Event) {
	slices.SortStableFunc(q.waiting, func(a, b queued) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.moment, b.moment))
	})
	for _, next := range q.waiting {
		if next.Time > until {
			break
		}
		if next.Time < q.told.Time {
			next.Stamp = q.told
		}
		q.told = next.Stamp
		events = append(events, next.Event)
	}
	q.waiting = slices.Delete(q.waiting, 0, len(events))
	return events
}
