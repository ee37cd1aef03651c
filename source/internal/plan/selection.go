// Package plan decides which frames are wanted, and which packets must be decoded for them. It does no input or output:
// a plan follows from the frames and the selection alone.
package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/index"
)

// ErrSelection is returned when a selection is empty, or names a frame past the end.
var ErrSelection = errors.New("the selection cannot be met")

// Selection is a valid source.Selection, which documents the fields.
type Selection struct {
	Start, End       time.Duration
	Every            int
	FPS              float64
	Frames           []int
	Times            []time.Duration
	Tolerance        time.Duration
	Count            int
	Keyframes        bool
	Limit            int
	Repeat           bool
	PartFrom, PartTo time.Duration
}

// Selector applies a Selection to frames in display order. The caller may leave out the frames before its horizon.
type Selector struct {
	Selection
	// slack is how far a timestamp may have been rounded.
	slack time.Duration
	// numbers and times hold the listed frame numbers and times that are still to come, with repeats.
	numbers []int
	times   []time.Duration
	// first is the number of the first frame at or after Start, or −1 until it has been seen. last is the latest frame
	// that was seen before the selection's end, if hasSeen.
	first   int
	last    index.Frame
	hasSeen bool
	// hasMatch is set once the rule has picked a frame, which may lie before the part.
	hasMatch bool
	// tick is the k of the next Start + k/FPS.
	tick    float64
	taken   int
	ended   bool
	failure error
}

// NewSelector returns a selector that has seen no frame. If the selection has a Count, call Spread next.
func NewSelector(s Selection, slack time.Duration) *Selector {
	return &Selector{
		Selection: s, slack: slack, first: -1,
		numbers: slices.Compact(slices.Sorted(slices.Values(s.Frames))), times: slices.Sorted(slices.Values(s.Times)),
	}
}

// Spread chooses Count evenly spaced frames, from first to just before end.
func (s *Selector) Spread(first, end int) {
	span := end - first - 1
	switch {
	case span < 0:
	case s.Count == 1:
		s.numbers = []int{first + (span+1)/2}
	default:
		for k := range s.Count {
			s.numbers = append(s.numbers, first+(2*k*span+s.Count-1)/(2*(s.Count-1)))
		}
	}
}

func (s *Selector) isListed() bool { return s.Frames != nil || s.Times != nil || s.Count > 0 }

// Take returns how many times a frame is wanted.
func (s *Selector) Take(f index.Frame) int {
	repeats := s.Peek(f)
	s.taken += repeats
	return repeats
}

// Peek is Take for a frame that will not be emitted, and so does not count towards Limit.
func (s *Selector) Peek(f index.Frame) int {
	if s.End > 0 && f.Time >= s.End || s.PartTo > 0 && f.Time >= s.PartTo {
		s.ended = true
		return 0
	}
	s.last, s.hasSeen = f, true
	repeats := s.takeNumbers(f)
	repeats += s.takeTimes(f)
	if f.Time >= s.Start && s.first < 0 {
		s.first = f.Number
	}
	if s.Repeat && s.FPS > 0 {
		return s.takeTicks(f)
	}
	if f.Time < s.Start {
		return 0
	}
	if !s.isListed() {
		// The rule also sees the frames before the part, so that it picks the same frames as for the whole input.
		isMatch := s.applyRule(f)
		s.hasMatch = s.hasMatch || isMatch
		if isMatch && f.Time >= s.PartFrom {
			repeats = 1
		}
	}
	if s.Limit > 0 {
		return min(repeats, s.Limit-s.taken)
	}
	return repeats
}

func (s *Selector) takeNumbers(f index.Frame) (repeats int) {
	for len(s.numbers) > 0 && s.numbers[0] <= f.Number {
		if s.numbers[0] == f.Number {
			repeats++
		}
		s.numbers = s.numbers[1:]
	}
	return repeats
}

func (s *Selector) takeTimes(f index.Frame) (repeats int) {
	for len(s.times) > 0 && covers(f, s.times[0], s.Tolerance, s.slack) {
		s.failure = checkTolerance(f, s.times[0], s.Tolerance)
		if s.failure != nil {
			break
		}
		repeats++
		s.times = s.times[1:]
	}
	return repeats
}

// takeTicks returns at how many of the times Start + k/FPS a frame is on show, as far as the limit allows.
func (s *Selector) takeTicks(f index.Frame) int {
	previous := s.tick
	s.tick = max(previous, s.ticksThrough(f))
	// The window's first frame takes the first tick at the latest, so a window with a frame is never empty.
	if s.first >= 0 {
		s.tick = max(s.tick, 1)
	}
	return int(min(s.tick-previous, float64(s.Limit-s.taken)))
}

// ticksThrough counts the times Start + k/FPS that come before a frame leaves the screen, and before End.
func (s *Selector) ticksThrough(f index.Frame) float64 {
	until := f.Until
	if s.End > 0 {
		until = min(until, s.End)
	}
	return math.Ceil((until - s.slack - s.Start).Seconds() * s.FPS)
}

// covers reports whether a time belongs to the frame f or to an earlier frame. A time belongs to the frame that is on
// show then, or with a tolerance to the nearest frame.
func covers(f index.Frame, at, tolerance, slack time.Duration) bool {
	if tolerance > 0 {
		return f.IsLast || at <= f.Time+(f.Until-f.Time)/2
	}
	// A container rounds to the nearest tick, so the next frame may really begin half a tick sooner.
	return at < f.Until-max(slack/2, time.Microsecond) || at <= f.Time
}

func checkTolerance(f index.Frame, at, tolerance time.Duration) error {
	if tolerance > 0 && (f.Time-at).Abs() > tolerance {
		return fmt.Errorf("%w: the nearest frame to %g s is at %g s, and the tolerance is %g s",
			ErrSelection, at.Seconds(), f.Time.Seconds(), tolerance.Seconds())
	}
	return nil
}

func pastTheEnd(at, end time.Duration) error {
	return fmt.Errorf("%w: %g s is past the end, which is at %g s", ErrSelection, at.Seconds(), end.Seconds())
}

// applyRule reports whether Every, FPS or Keyframes keeps a frame. With FPS it advances the tick past the frame.
func (s *Selector) applyRule(f index.Frame) bool {
	switch {
	case s.Every > 0:
		return (f.Number-s.first)%s.Every == 0
	case s.FPS > 0:
		// The window's first frame is always kept. It replaces a frame that was on show at Start but began before it.
		previous := s.tick
		s.tick = max(previous, s.ticksThrough(f), 1)
		return s.tick > previous
	}
	return f.Key || !s.Keyframes
}

// Done reports whether no later frame is wanted.
func (s *Selector) Done() bool {
	isListDone := s.isListed() && len(s.numbers)+len(s.times) == 0
	isAtLimit := s.Limit > 0 && s.taken >= s.Limit
	return s.ended || s.failure != nil || isListDone || isAtLimit
}

// Last returns the latest frame that the selector has seen, or false if it has seen none.
func (s *Selector) Last() (index.Frame, bool) { return s.last, s.hasSeen }

// horizon says how far the caller may skip ahead. The selector needs no frame before the returned number, and no frame
// before the frame on show at the returned time.
func (s *Selector) horizon() (number int, at time.Duration) {
	switch {
	case len(s.numbers) > 0:
		return s.numbers[0], 0
	case len(s.times) > 0:
		return 0, s.times[0]
	case s.first < 0:
		return 0, s.Start
	case s.hasMatch && s.last.Time < s.PartFrom:
		return 0, s.PartFrom
	case s.Every > 0:
		return s.last.Number - (s.last.Number-s.first)%s.Every + min(s.Every, math.MaxInt/2), 0
	case s.FPS > 0:
		return 0, s.Start + time.Duration(min(s.tick/s.FPS, 1e9)*float64(time.Second))
	}
	return 0, 0
}

// Unmet says what is wrong with the selection, once the input has ended or the selector is done.
func (s *Selector) Unmet() error {
	switch {
	case s.failure != nil:
		return s.failure
	case s.Frames != nil && !s.Done():
		return fmt.Errorf("%w: frame %d is past the end, since there are %d frames",
			ErrSelection, s.numbers[len(s.numbers)-1], s.last.Number+1)
	case s.Times != nil && !s.Done():
		return pastTheEnd(s.times[len(s.times)-1], s.last.Until)
	case s.taken == 0 && s.PartTo == 0 && (s.PartFrom == 0 || !s.hasMatch):
		// Of an input's parts, only the last knows that the whole selection is empty.
		return fmt.Errorf("%w: it holds no frame", ErrSelection)
	}
	return nil
}
