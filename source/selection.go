package source

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// MaxCount is the largest [Selection.Count].
const MaxCount = 10_000_000

// Selection says which frames are wanted. Start and End apply first and Limit last. Set at most one of the others.
// The zero value selects every frame.
type Selection struct {
	// Start and End keep the frames with Start ≤ time < End. An End of 0 is the end of the input.
	Start, End time.Duration
	// Every keeps the first frame and every Every-th after it.
	Every int
	// FPS keeps the frame on show at each Start + k/FPS, each frame once at most.
	FPS float64
	// Frames keeps those frame numbers, in ascending order.
	Frames []int
	// Count keeps that many evenly spread frames, with the first and the last, repeating some if there are too
	// few. A Count of 1 keeps the middle frame. The input must be able to seek.
	Count int
	// Keyframes keeps only those.
	Keyframes bool
	// Limit stops after that many frames.
	Limit int
	// Part keeps those of the selected frames that lie in it, which may be none. So parts that adjoin share the work,
	// and give together just what the whole gives. It does not go with Frames, Count or Limit.
	Part Part
}

// Part is the frames with From ≤ time < To. A To of 0 is the end of the input.
type Part struct{ From, To time.Duration }

func (s Selection) validate() error {
	switch {
	case s.Start < 0 || s.End < 0 || s.Every < 0 || s.Count < 0 || s.Limit < 0 || len(s.Frames) > 0 && slices.Min(s.Frames) < 0:
		return errors.New("a selection's times and numbers cannot be negative")
	case !(s.FPS >= 0) || math.IsInf(s.FPS, 0):
		return fmt.Errorf("fps %g: want a rate above 0", s.FPS)
	case s.Count > MaxCount:
		return fmt.Errorf("count %d: want at most %d", s.Count, MaxCount)
	case s.End != 0 && s.End <= s.Start:
		return fmt.Errorf("end %v is not after start %v", s.End, s.Start)
	case s.Part.From < 0 || s.Part.To != 0 && s.Part.To <= s.Part.From:
		return fmt.Errorf("the part from %v to %v is empty", s.Part.From, s.Part.To)
	case s.Part != Part{} && (s.Frames != nil || s.Count > 0 || s.Limit > 0):
		return errors.New("a part does not go with frames, count or limit")
	case s.rules() > 1:
		return errors.New("give at most one of every, fps, frames, count and keyframes")
	}
	return nil
}

func (s Selection) rules() int {
	set := []bool{s.Every > 0, s.FPS > 0, s.Frames != nil, s.Count > 0, s.Keyframes}
	return len(slices.DeleteFunc(set, func(isSet bool) bool { return !isSet }))
}

// skips reports whether any frame before the last selected one can be left out.
func (s Selection) skips() bool {
	return s.Start > 0 || s.Part.From > 0 || s.rules() > 0 && s.Every != 1
}

// moment is a picture's place in its input.
type moment struct {
	number int
	time   time.Duration
}

const never = math.MaxInt

// selector applies a Selection to pictures in the order shown. It may be spared those before its horizon.
type selector struct {
	Selection
	// slack is how far a timestamp may have been rounded.
	slack time.Duration
	// counting selects nothing, and only finds the window's first picture and its end.
	counting bool

	// pending holds the frame numbers still to come, with repeats, where those are known beforehand.
	pending []int
	// first is the first picture in the window, once seen, and seen is one more than the last.
	first, seen int
	reached     time.Duration
	// tick is the k of the next Start + k/FPS.
	tick  float64
	taken int
	ended bool
}

func newSelector(s Selection, slack time.Duration) *selector {
	return &selector{Selection: s, slack: slack, first: -1, pending: slices.Compact(slices.Sorted(slices.Values(s.Frames)))}
}

// spread plans Count from what a counting selector found.
func (s *selector) spread(counted *selector) {
	if counted.first < 0 {
		return
	}
	span := counted.seen - counted.first - 1
	if s.Count == 1 {
		s.pending = []int{counted.first + (span+1)/2}
		return
	}
	for k := range s.Count {
		s.pending = append(s.pending, counted.first+(2*k*span+s.Count-1)/(2*(s.Count-1)))
	}
}

func (s *selector) listed() bool { return !s.counting && (s.Frames != nil || s.Count > 0) }

// take returns how many times a picture is wanted. The picture is on show until the given time.
func (s *selector) take(at moment, until time.Duration, key bool) int {
	if s.ended = s.End > 0 && at.time >= s.End || s.Part.To > 0 && at.time >= s.Part.To; s.ended {
		return 0
	}
	s.seen, s.reached = at.number+1, at.time
	repeats := 0
	for len(s.pending) > 0 && s.pending[0] <= at.number {
		if s.pending[0] == at.number {
			repeats++
		}
		s.pending = s.pending[1:]
	}
	if at.time < s.Start {
		return 0
	}
	if s.first < 0 {
		s.first = at.number
	}
	if !s.listed() && !s.counting && s.matches(at, until, key) && at.time >= s.Part.From {
		repeats = 1
	}
	if s.Limit > 0 {
		repeats = min(repeats, s.Limit-s.taken)
	}
	s.taken += repeats
	return repeats
}

func (s *selector) matches(at moment, until time.Duration, key bool) bool {
	switch {
	case s.Every > 0:
		return (at.number-s.first)%s.Every == 0
	case s.FPS > 0:
		if s.End > 0 {
			until = min(until, s.End)
		}
		// The window's first picture also stands in for one on show at Start that began before it.
		previous := s.tick
		s.tick = max(previous, math.Ceil((until-s.slack-s.Start).Seconds()*s.FPS), 1)
		return s.tick > previous
	}
	return key || !s.Keyframes
}

// done reports whether no later picture is wanted.
func (s *selector) done() bool {
	return s.ended || s.listed() && len(s.pending) == 0 || s.Limit > 0 && s.taken >= s.Limit
}

// horizon returns a moment such that take need not see pictures before its number, nor those before its time.
func (s *selector) horizon() moment {
	switch {
	case s.listed() && len(s.pending) > 0:
		return moment{number: s.pending[0]}
	case s.first < 0:
		return moment{time: s.Start}
	case s.reached < s.Part.From:
		return moment{time: s.Part.From}
	case s.counting && s.End > 0:
		return moment{time: s.End}
	case s.counting:
		return moment{number: never}
	case s.Every > 0:
		return moment{number: s.seen - 1 - (s.seen-1-s.first)%s.Every + min(s.Every, never/2)}
	case s.FPS > 0:
		return moment{time: s.Start + time.Duration(min(s.tick/s.FPS, 1e9)*float64(time.Second))}
	}
	return moment{}
}

// unmet says what is wrong with the selection, once the input has ended or the selector is done.
func (s *selector) unmet() error {
	switch {
	case s.Frames != nil && !s.done():
		return fmt.Errorf("%w: frame %d is past the end, since there are %d frames", ErrSelection, s.pending[len(s.pending)-1], s.seen)
	case s.taken == 0 && s.Part == Part{}:
		return fmt.Errorf("%w: it holds no frame", ErrSelection)
	}
	return nil
}
