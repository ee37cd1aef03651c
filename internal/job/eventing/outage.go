package eventing

import (
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
)

// drainTime is how long a camera's last frames may take to come through the graph, after its fault or after the frame
// before. The event Down waits for them.
const drainTime = 500 * time.Millisecond

// outage is the time from a live input's fault to its next frame. Failed retries belong to the same outage.
type outage struct {
	since  time.Time
	cause  error
	drain  *time.Timer
	isTold bool
}

// listenForFaults adds the stage to those who hear of the job's faults. A camera that is down sends nothing through the
// graph, so the news cannot come that way.
func (s *stage) listenForFaults() {
	others := s.job.OnChange
	s.job.OnChange = func(name string, index int, fault error, route source.Route) {
		if others != nil {
			others(name, index, fault, route)
		}
		if fault != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.startOutage(name, index, fault)
		}
	}
}

func (s *stage) startOutage(name string, index int, cause error) {
	if s.isClosed {
		return
	}
	in := s.inputOf(interop.Stamp{Source: name, Input: index})
	if in.outage != nil {
		return
	}
	o := &outage{since: time.Now(), cause: cause}
	in.outage = o
	o.drain = time.AfterFunc(drainTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if in.outage == o {
			s.tellOfOutage(in)
		}
	})
}

// tellOfOutage ends the tracks of an input that is down, and gives Down, unless that has been done.
func (s *stage) tellOfOutage(in *input) {
	o := in.outage
	if o == nil || o.isTold {
		return
	}
	o.isTold = true
	o.drain.Stop()
	s.tell(in, in.detector.End()...)
	s.job.Watch.SetCounts(in.last.Input, in.detector.Counts())
	down := events.Event{Stamp: in.last, Kind: events.Down, Error: o.cause.Error()}
	down.Received = o.since
	s.tell(in, down)
}

// followOutage gives Up at the first frame after an outage. It returns false for a frame from before the outage that
// comes after Down, when its tracks have been ended.
func (s *stage) followOutage(in *input, stamp interop.Stamp) (isInTime bool) {
	o := in.outage
	switch {
	case o == nil:
	case stamp.Received.IsZero() || stamp.Received.After(o.since):
		s.tellOfOutage(in)
		in.outage = nil
		s.tell(in, events.Event{Stamp: stamp, Kind: events.Up})
	case o.isTold:
		return false
	default:
		o.drain.Reset(drainTime)
	}
	return true
}
