package plan

import (
	"fmt"
	"sort"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/index"
)

// Pick is a selected frame, and the number of times that it is wanted.
type Pick struct {
	index.Frame
	Repeats int
}

// Picker applies a selection to a whole index. Its work grows with the frames that it picks, and not with the file.
type Picker struct {
	*Selector
	index *index.Index
	next  int
}

// NewPicker returns a picker at the start of an index.
func NewPicker(x *index.Index, selection Selection) *Picker {
	return &Picker{Selector: SelectorFor(x, selection), index: x}
}

// SelectorFor returns a selector for an index's frames, with any Count spread over them.
func SelectorFor(x *index.Index, selection Selection) *Selector {
	s := NewSelector(selection, index.Slack(x.Stream))
	if selection.Count > 0 {
		end := x.Len()
		if selection.End > 0 {
			end = x.Search(selection.End)
		}
		s.Spread(x.Search(selection.Start), end)
	}
	return s
}

// Next returns the next frame that is wanted, or false.
func (p *Picker) Next() (Pick, bool) {
	for p.next < p.index.Len() && !p.Done() {
		number, at := p.horizon()
		if at > p.last.Until || !p.hasSeen {
			// Because of rounding, the frame on show at a time may be up to two before the first frame after that time.
			number = max(number, p.index.Search(at)-2)
		}
		frame := p.index.Frame(max(p.next, min(number, p.index.Len()-1)))
		p.next = frame.Number + 1
		if repeats := p.Take(frame); repeats > 0 {
			return Pick{frame, repeats}, true
		}
	}
	return Pick{}, false
}

// At returns the number of the frame on show at a time. With a tolerance it returns the number of the nearest frame.
func At(x *index.Index, at, tolerance time.Duration) (int, error) {
	if at < -tolerance {
		return 0, fmt.Errorf("%w: %g s is before the start", ErrSelection, at.Seconds())
	}
	slack := index.Slack(x.Stream)
	number := sort.Search(x.Len(), func(n int) bool { return covers(x.Frame(n), at, tolerance, slack) })
	if number == x.Len() {
		return 0, pastTheEnd(at, x.Duration())
	}
	return number, checkTolerance(x.Frame(number), at, tolerance)
}

// Listed returns a function that yields the frames with the given ascending numbers, and then reports false.
func Listed(x *index.Index, numbers []int) func() (Pick, bool) {
	return NewPicker(x, Selection{Frames: numbers}).Next
}

// From returns a function that yields every frame from the given number on, and then reports false.
func From(x *index.Index, number int) func() (Pick, bool) {
	return NewPicker(x, Selection{Start: x.Frame(number).Time}).Next
}
