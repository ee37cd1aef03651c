package sampling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Whole reads a clip that may be long. It converts each frame as soon as it is decoded, so the clip takes the memory of
// its tensor, and of only a few full pictures.
type Whole struct {
	Converter *convert.Converter
	Spec      convert.Spec
	Selection source.Selection
	// Choose, if set, picks the frames where the selection has no more than a start and an end.
	Choose func(frames int, duration time.Duration) []int
	Flip   bool
	// OnPlan, if set, hears of the video once its frames are chosen.
	OnPlan func(source.Info)
}

// Row says which frame of a clip is at a place, and where its picture lies.
type Row struct {
	interop.Stamp
	Geometry convert.Geometry
}

// Filled is a complete clip, whose tensor the caller releases.
type Filled struct {
	*convert.Clip
	// Decoded has no frames.
	source.Decoded
	Rows []Row
	// Span is the duration that Choose was given, or 0 if it was not used.
	Span time.Duration
}

var errRestarted = errors.New("the video's index has changed")

// Read returns the clip. Unless the selection names its frames, a frame that does not decode is replaced by the clip's
// last good frame before it, or else by the clip's first good frame.
func (w Whole) Read(ctx context.Context, video *source.Video) (Filled, error) {
	filled, err := w.attempt(ctx, video)
	if errors.Is(err, errRestarted) {
		return w.attempt(ctx, video)
	}
	return filled, err
}

func (w Whole) attempt(ctx context.Context, video *source.Video) (Filled, error) {
	numbers, span, err := w.plan(video)
	if err != nil {
		return Filled{}, err
	}
	if w.OnPlan != nil {
		info := video.Info()
		info.Selected = len(numbers)
		w.OnPlan(info)
	}
	f := &filler{Whole: w, filled: Filled{Rows: make([]Row, len(numbers)), Span: span}, places: map[int][]int{}}
	for place, number := range numbers {
		f.places[number] = append(f.places[number], place)
	}
	if err := f.fill(ctx, video); err != nil {
		if f.filled.Clip != nil {
			f.filled.Tensor.Release()
		}
		return Filled{}, err
	}
	return f.filled, nil
}

// plan returns the frame number of each place in the clip.
func (w Whole) plan(video *source.Video) (numbers []int, span time.Duration, _ error) {
	selected, err := video.Select(w.Selection)
	if err != nil {
		return nil, 0, err
	}
	if w.Choose == nil || selectsFrames(w.Selection) || len(selected) == 0 {
		numbers, err = Arrange(selected, func(number int) int { return number }, w.Selection, 0)
		return numbers, 0, err
	}
	span = durationOf(video.Timeline(), selected)
	for _, place := range w.Choose(len(selected), span) {
		if place < 0 || place >= len(selected) {
			return nil, 0, fmt.Errorf("%w: frame %d of %d was chosen", source.ErrSelection, place, len(selected))
		}
		numbers = append(numbers, selected[place])
	}
	if numbers == nil {
		return nil, 0, ErrNoFrame
	}
	return numbers, span, nil
}

// selectsFrames reports whether a selection says more than a span of time.
func selectsFrames(s source.Selection) bool {
	return s.Every > 0 || s.FPS > 0 || HasOwnOrder(s) || s.Count > 0 || s.Keyframes || s.Limit > 0
}

// durationOf returns how long a run of consecutive frames is shown.
func durationOf(timeline source.Timeline, run []int) time.Duration {
	end := timeline.Time(run[len(run)-1] + 1)
	if len(run) == timeline.Frames { // a whole video starts at 0, even if its first pictures are missing
		return end
	}
	return end - timeline.Time(run[0])
}

// filler is the [source.FrameSink] of one attempt.
type filler struct {
	Whole
	filled Filled
	// places has the places that still wait for each frame, and done has the frames that were put.
	places       map[int][]int
	done         []int
	wasRestarted bool
}

func (f *filler) fill(ctx context.Context, video *source.Video) (err error) {
	f.filled.Decoded, err = f.readWaiting(ctx, video)
	if err != nil || len(f.places) == 0 {
		return err
	}
	lost, damage := slices.Sorted(maps.Keys(f.places)), cmp.Or(f.filled.Damage, source.ErrDamaged)
	if HasOwnOrder(f.Selection) || len(f.done) == 0 {
		return fmt.Errorf("frame %d: %w", lost[0], damage)
	}
	slices.Sort(f.done)
	for _, number := range lost {
		after, _ := slices.BinarySearch(f.done, number)
		standIn := f.done[max(after-1, 0)]
		f.places[standIn] = append(f.places[standIn], f.places[number]...)
		delete(f.places, number)
	}
	if _, err := f.readWaiting(ctx, video); err != nil || len(f.places) > 0 {
		return cmp.Or(err, damage)
	}
	return nil
}

func (f *filler) readWaiting(ctx context.Context, video *source.Video) (source.Decoded, error) {
	decoded, err := video.ReadEach(ctx, slices.Collect(maps.Keys(f.places)), 0, f)
	if f.wasRestarted {
		return decoded, errRestarted
	}
	return decoded, err
}

// Restart makes the read fail, since the frames must be chosen again.
func (f *filler) Restart() { f.wasRestarted = true }

// Put converts a frame into each of its places, and waits, so that the frame's memory is free for the next.
func (f *filler) Put(frame *interop.Frame) (err error) {
	defer frame.Release()
	if f.wasRestarted {
		return errRestarted
	}
	view := View(frame, f.Flip)
	defer view.Release()
	if f.filled.Clip == nil {
		if f.filled.Clip, err = f.Converter.NewClip(f.Spec, len(f.filled.Rows), view); err != nil {
			return err
		}
	}
	row := RowOf(view, f.filled.Spec, f.Flip)
	for _, place := range f.places[frame.Number] {
		if err := f.filled.Put(place, view); err != nil {
			return err
		}
		f.filled.Rows[place] = row
	}
	delete(f.places, frame.Number)
	f.done = append(f.done, frame.Number)
	return f.filled.Tensor.Wait()
}

// RowOf describes a [View] in a tensor of the spec. The geometry does not show the mirroring.
func RowOf(view *interop.Frame, spec convert.Spec, flip bool) Row {
	geometry := spec.Geometry(view)
	if flip {
		geometry.Picture = Mirror(geometry.Picture, view)
	}
	return Row{view.Stamp, geometry}
}
