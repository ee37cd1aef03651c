package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"sort"
	"time"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/live"
	"github.com/vidinfer/vidinfer/source/internal/plan"
	"github.com/vidinfer/vidinfer/source/raw"
)

// feed yields the selected frames of an input that needs no decoder: raw frames, or the caller's own.
type feed struct {
	info Info
	// Count is spread over the frames from first to just before end.
	first, end int
	// run passes the frames to emit until the selector is done.
	run func(s *plan.Selector, emit repeatFunc) error
}

// repeatFunc takes over a frame, and emits it the given number of times, which may be 0.
type repeatFunc func(frame *interop.Frame, repeats int) error

// feedSlack is the rounding error that a selector allows for in times that were rounded to nanoseconds.
const feedSlack = time.Microsecond

var errNoCount = errors.New("a count of frames needs an input that can seek, not a pipe or a live one")

func (r *Reader) openFeed(ctx context.Context, in Input) (err error) {
	r.route = Route{Decoder: NoDecoder, Transfer: r.opener.target.Reach(nil), Device: r.opener.target.Traits().Name}
	switch {
	case r.config.Decoder.kind() != Auto && r.config.Decoder != Software:
		return fmt.Errorf("decoder %s: these frames need no decoding", r.config.Decoder)
	case in.OwnFrames != nil && (r.config.Count > 0 || r.config.Exact):
		return errNoCount
	case in.OwnFrames != nil:
		run := func(s *plan.Selector, emit repeatFunc) error { return runOwn(ctx, in.OwnFrames(ctx), s, emit) }
		r.feed = &feed{info: Info{Container: "frames"}, run: run}
		return nil
	case in.IsURL() || in.remote() != nil:
		return errors.New("raw frames are read from a file or a pipe, not a URL or a camera")
	}
	if r.input, err = r.config.locate(ctx, in); err != nil {
		return err
	}
	return r.openRaw(ctx, *r.config.Raw)
}

func (r *Reader) openRaw(ctx context.Context, config raw.Config) error {
	frames, err := raw.NewReader(r.input.Reader(), config)
	if err != nil {
		return err
	}
	count := max(frames.Len(), 0)
	if frames.Len() < 0 && (r.config.Count > 0 || r.config.Exact) {
		return errNoCount
	}
	framesBefore := func(at time.Duration) int {
		return sort.Search(count, func(n int) bool { return config.Time(n) >= at })
	}
	r.feed = &feed{
		info: Info{
			Container: "raw", Codec: "rawvideo", FrameRate: config.Rate(),
			Frames: count, Duration: config.Time(count), Exact: count > 0,
		},
		first: framesBefore(r.config.Start),
		end:   framesBefore(cmp.Or(r.config.End, math.MaxInt64)),
		run:   func(s *plan.Selector, emit repeatFunc) error { return runRaw(ctx, frames, config, s, emit) },
	}
	return nil
}

// runRaw emits the selected frames of a raw input, and skips the others.
func runRaw(ctx context.Context, frames *raw.Reader, config raw.Config, s *plan.Selector, emit repeatFunc) error {
	for n := 0; !s.Done(); n++ {
		// A copy of the selector decides, because the selector must not count a frame that turns out not to exist.
		ahead := *s
		repeats := ahead.Take(index.Frame{
			Number: n, Time: config.Time(n), Until: config.Time(n + 1), IsLast: n+1 == frames.Len(), Key: true,
		})
		err := emitNextRaw(frames, repeats, emit)
		if errors.Is(err, io.EOF) {
			if n == 0 {
				return avio.ErrEmpty
			}
			return nil
		}
		*s = ahead
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func emitNextRaw(frames *raw.Reader, repeats int, emit repeatFunc) error {
	if repeats == 0 {
		return frames.Skip()
	}
	frame, err := frames.Read()
	if err != nil {
		return err
	}
	return emit(frame, repeats)
}

// runOwn emits the caller's frames. It assumes that a frame lasts as long as the previous frame did, so that no frame
// has to wait for the next.
func runOwn(ctx context.Context, frames iter.Seq2[*interop.Frame, error], s *plan.Selector, emit repeatFunc) error {
	number, previous := 0, time.Duration(0)
	for frame, err := range frames {
		if err != nil || frame == nil {
			return cmp.Or(err, errors.New("a frame is nil"))
		}
		if err := frame.Validate(); errors.Is(err, interop.ErrReleased) {
			return fmt.Errorf("frame %d: %w", number, err)
		}
		own := frame.View(frame.ROI)
		frame.Release()
		own.Number = number
		number++
		repeats := s.Take(index.Frame{Number: own.Number, Time: own.Time, Until: 2*own.Time - previous, Key: own.Keyframe})
		previous = own.Time
		if err := emit(own, repeats); err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil || s.Done() {
			return err
		}
	}
	return nil
}

func (r *Reader) readFeed(emit emitFunc) error {
	s := plan.NewSelector(r.config.forPlan(), feedSlack)
	if r.config.Count > 0 {
		s.Spread(r.feed.first, r.feed.end)
	}
	var pace live.Pacer
	err := r.feed.run(s, func(frame *interop.Frame, repeats int) error {
		defer frame.Release()
		if r.live && r.feed.info.Frames > 0 { // a file, which is played in real time
			frame.Received = pace.Due(frame.Time)
			if !live.Sleep(r.ctx, time.Until(frame.Received)) {
				return context.Cause(r.ctx)
			}
		} else if r.live && frame.Received.IsZero() {
			frame.Received = time.Now()
		}
		if err := r.prepareFed(frame); err != nil {
			return err
		}
		if r.live && frame.Number == 0 {
			r.notify(nil)
		}
		return emit.repeat(frame, repeats)
	})
	return cmp.Or(err, s.Unmet())
}

// prepareFed applies the config to a frame from a feed, and checks that kernels can read the frame.
func (r *Reader) prepareFed(frame *interop.Frame) error {
	frame.Source = r.name
	if r.config.Fields == FirstField {
		frame.FirstFieldOnly = true
	}
	frame.ROI = cmp.Or(r.config.ROI, frame.ROI)
	frame.Color.Matrix = cmp.Or(r.config.Matrix, frame.Color.Matrix)
	frame.Color.Range = cmp.Or(r.config.Range, frame.Color.Range)
	if err := frame.Validate(); err != nil {
		return fmt.Errorf("frame %d: %w", frame.Number, err)
	}
	from := frame.Planes[0].Memory.Device()
	r.route.Transfer = r.opener.target.Reach((*compute.Device)(from))
	if r.route.Transfer == compute.Download {
		return fmt.Errorf("frame %d is on %s, and kernels run on another device: give the job that one",
			frame.Number, from.Name())
	}
	return nil
}
