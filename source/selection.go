package source

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// MaxCount is the largest [Selection.Count].
const MaxCount = 10_000_000

// Selection says which frames are wanted. Start and End apply first, and Limit applies last. Set at most one of Every,
// FPS, Frames, Times, Count and Keyframes. The zero value selects every frame.
type Selection struct {
	// Start and End keep the frames with Start ≤ time < End. An End of 0 is the end of the input.
	Start, End time.Duration
	// Every keeps the first frame, and then one frame in Every.
	Every int
	// FPS keeps the frame on show at each Start + k/FPS, each frame once at most.
	FPS float64
	// Frames keeps the frames with these numbers, and gives them in ascending order.
	Frames []int
	// Times keeps the frame on show at each time, in ascending order and with any repeats. With a Tolerance it keeps the
	// nearest frame instead, and fails if that frame is further away than the tolerance.
	Times     []time.Duration
	Tolerance time.Duration
	// Count keeps this many evenly spread frames, including the first and the last. Frames are repeated if there are too
	// few. A Count of 1 keeps the middle frame. The input must be able to seek.
	Count int
	// Keyframes keeps only keyframes.
	Keyframes bool
	// Limit stops the reading after this many frames.
	Limit int
	// Repeat fills the gaps in a clip, so that its frames keep their places in time. FPS then gives a frame as often as it
	// is on show, even if it began before Start, and needs a Limit. A frame that does not decode gives way to the frame
	// that was selected before it.
	Repeat bool
	// Part keeps the selected frames that lie in a span of time, which may hold none. Adjoining parts together give
	// exactly the frames of the whole selection, so they can share the work on a file. If the whole selection is empty,
	// the last part fails as the whole would. Part cannot be combined with Frames, Times, Count or Limit.
	Part Part
}

// Part is the frames with From ≤ time < To. A To of 0 is the end of the input.
type Part struct{ From, To time.Duration }

func (s Selection) validate() error {
	switch {
	case min(s.Start, s.End, s.Tolerance) < 0 || min(s.Every, s.Count, s.Limit) < 0,
		len(s.Frames) > 0 && slices.Min(s.Frames) < 0, len(s.Times) > 0 && slices.Min(s.Times) < 0:
		return errors.New("a selection's times and numbers cannot be negative")
	case !(s.FPS >= 0) || math.IsInf(s.FPS, 0):
		return fmt.Errorf("fps %g: want a rate above 0", s.FPS)
	case s.Count > MaxCount:
		return fmt.Errorf("count %d: want at most %d", s.Count, MaxCount)
	case s.End != 0 && s.End <= s.Start:
		return fmt.Errorf("end %v is not after start %v", s.End, s.Start)
	case s.Part.From < 0 || s.Part.To != 0 && s.Part.To <= s.Part.From:
		return fmt.Errorf("the part from %v to %v is empty", s.Part.From, s.Part.To)
	case s.Part != Part{} && (s.Frames != nil || s.Times != nil || s.Count > 0 || s.Limit > 0):
		return errors.New("a part does not go with frames, times, count or limit")
	case s.Repeat && s.FPS > 0 && s.Limit == 0:
		return errors.New("an fps that repeats frames needs a limit")
	case s.Tolerance > 0 && s.Times == nil:
		return errors.New("a tolerance needs times")
	case len(s.Times) > 0 && (slices.Min(s.Times) < s.Start || s.End > 0 && slices.Max(s.Times) >= s.End):
		return errors.New("times must lie between the start and the end")
	case s.rules() > 1:
		return errors.New("give at most one of every, fps, frames, times, count and keyframes")
	}
	return nil
}

// rules counts how many of the mutually exclusive fields are set.
func (s Selection) rules() int {
	set := []bool{s.Every > 0, s.FPS > 0, s.Frames != nil, s.Times != nil, s.Count > 0, s.Keyframes}
	return len(slices.DeleteFunc(set, func(isSet bool) bool { return !isSet }))
}

// skips reports whether the selection leaves out any frame before its last.
func (s Selection) skips() bool {
	return s.Start > 0 || s.Part.From > 0 || s.rules() > 0 && s.Every != 1
}

func (s Selection) forPlan() plan.Selection {
	p := plan.Selection{
		Start: s.Start, End: s.End, Every: s.Every, FPS: s.FPS, Frames: s.Frames, Times: s.Times, Tolerance: s.Tolerance,
		Count: s.Count, Keyframes: s.Keyframes, Limit: s.Limit, Repeat: s.Repeat, PartFrom: s.Part.From, PartTo: s.Part.To,
	}
	// The times lie in the window, but the frame on show at one of them may begin outside it.
	if s.Times != nil {
		p.Start, p.End = 0, 0
	}
	return p
}
