// Package record cuts clips out of an input's packets, without encoding. A file's packets are read again by its index.
// Those of any other input are kept in a ring.
package record

import (
	"cmp"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
)

// maxReorder is more than the number of units that a picture can be away from its place in display order.
const maxReorder = 34

// unit is one packet, in a list that is in decoding order.
type unit struct {
	stream *demux.Stream
	// time is when the unit's picture is shown. A unit that shows nothing has no time.
	time    time.Duration
	hasTime bool
	// isKey is set where a player can start. With no random access, that is the start of a gradual refresh.
	isKey  bool
	access bitstream.RandomAccess
	// followsBreak is set if packets are missing just before the unit.
	followsBreak bool
	payload
}

// payload is a packet's bytes, and for a keyframe the parameter sets that earlier packets have carried.
type payload struct {
	data []byte
	sets *bitstream.ParameterSets
}

// take gives the unit, whose number is given, its time within a frame.
func (u *unit) take(frame index.Frame, number int) {
	u.time, u.hasTime = frame.Time, true
	if number != frame.FirstUnit { // a second field
		u.isKey = false
	}
}

// span is a stretch of an input's time, with both ends included, and the event that it is cut for.
type span struct{ from, event, to time.Duration }

// selectUnits returns the range of units that shows a span. The range starts at a keyframe. It is empty if every unit
// is later than the span.
func selectUnits(units []unit, s span) (first, end int) {
	previous := 0
	for i, u := range units {
		if u.isKey && u.hasTime && u.time <= s.from {
			previous, first = first, i
		}
	}
	if first > 0 && units[first].access == bitstream.None { // a gradual refresh may take a GOP to give a whole picture
		first = previous
	}
	// A picture after the span may come along as a reference. The pictures that are shown before it then come too, so that
	// the clip's end does not stutter.
	end = first
	latest, latestSeen := s.to, time.Duration(0)
	for i := first; i < len(units); i++ {
		if u := units[i]; u.hasTime {
			latestSeen = max(latestSeen, u.time)
			if u.time <= latest {
				end = i + 1
				latest = max(latest, latestSeen)
			}
		}
	}
	return first, end
}

// ticksPerSecond is the time base that packets are given to a muxer in.
const ticksPerSecond = 90000

func ticksOf(d time.Duration) int64 { return (d.Microseconds()*(ticksPerSecond/1000) + 500) / 1000 }

// timetable holds the timestamps of a clip's units, in ticks.
type timetable struct {
	pts, dts []int64
	// step is the usual time from one picture to the next.
	step int64
}

// newTimetable makes the timestamps that muxers need: no two are equal, and the decoding times rise and are never after
// the presentation times. At least one unit must have a time.
func newTimetable(units []unit) timetable {
	s := timetable{pts: make([]int64, len(units)), dts: make([]int64, len(units)), step: usualStep(units)}
	firstShown := slices.IndexFunc(units, func(u unit) bool { return u.hasTime })
	earliest := units[firstShown].time
	for _, u := range units {
		if u.hasTime {
			earliest = min(earliest, u.time)
		}
	}
	for i, u := range units {
		switch {
		case u.hasTime:
			s.pts[i] = ticksOf(u.time)
		case firstShown > 0 && i < firstShown+maxReorder: // an edit list hides the start of the first GOP
			s.pts[i] = ticksOf(earliest) - int64(firstShown+maxReorder-i)
		default:
			s.pts[i] = s.pts[i-1]
		}
	}

	shown := make([]int, len(units))
	for i := range shown {
		shown[i] = i
	}
	slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(s.pts[a], s.pts[b]) })
	delay := 0
	for place, i := range shown {
		if place > 0 {
			s.pts[i] = max(s.pts[i], s.pts[shown[place-1]]+1)
		}
		delay = max(delay, i-place)
	}
	for i := range s.dts {
		s.dts[i] = s.pts[shown[max(i-delay, 0)]] - int64(max(delay-i, 0))*s.step
	}
	return s
}

// usualStep returns the median time between pictures.
func usualStep(units []unit) int64 {
	var times, steps []int64
	for _, u := range units {
		if u.hasTime {
			times = append(times, ticksOf(u.time))
		}
	}
	slices.Sort(times)
	times = slices.Compact(times)
	for i := 1; i < len(times); i++ {
		steps = append(steps, times[i]-times[i-1])
	}
	if len(steps) == 0 {
		return ticksOf(units[0].stream.FrameTime())
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}
