package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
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

// feed gives the selected frames of an input that needs no decoder. It owns what it passes to give.
type feed struct {
	info Info
	// first and end bound the frames that Count is spread over.
	first, end int
	run        func(s *plan.Selector, give func(frame *interop.Frame, repeats int) error) error
}

// feedSlack is for times that were rounded to nanoseconds.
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
		r.feed = &feed{info: Info{Container: "frames"}, run: func(s *plan.Selector, give func(*interop.Frame, int) error) error {
			return runOwn(ctx, in.OwnFrames(ctx), s, give)
		}}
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
	before := func(at time.Duration) int {
		return sort.Search(count, func(n int) bool { return config.Time(n) >= at })
	}
	r.feed = &feed{first: before(r.config.Start), end: before(cmp.Or(r.config.End, math.MaxInt64))}
	r.feed.info = Info{Container: "raw", Codec: "rawvideo", FrameRate: config.Rate(), Frames: count, Duration: config.Time(count), Exact: count > 0}
	r.feed.run = func(s *plan.Selector, give func(*interop.Frame, int) error) (err error) {
		for n := 0; err == nil && !s.Done(); n++ {
			// The selector must not hear of a frame that turns out not to be there.
			ahead := *s
			var frame *interop.Frame
			if repeats := ahead.Take(index.Frame{Number: n, Time: config.Time(n), Until: config.Time(n + 1), IsLast: n+1 == count, Key: true}); repeats == 0 {
				err = frames.Skip()
			} else if frame, err = frames.Read(); err == nil {
				err = give(frame, repeats)
			}
			if errors.Is(err, io.EOF) && n == 0 {
				return avio.ErrEmpty
			} else if errors.Is(err, io.EOF) {
				return nil
			}
			*s, err = ahead, cmp.Or(err, context.Cause(ctx))
		}
		return err
	}
	return nil
}

// runOwn takes a frame to be on show for as long as the one before was, so that none waits for the next.
func runOwn(ctx context.Context, frames iter.Seq2[*interop.Frame, error], s *plan.Selector, give func(*interop.Frame, int) error) error {
	number, previous := 0, time.Duration(0)
	for frame, err := range frames {
		if err != nil || frame == nil {
			return cmp.Or(err, errors.New("a frame is nil"))
		}
		own := frame.View(frame.ROI)
		frame.Release()
		own.Number, number = number, number+1
		repeats := s.Take(index.Frame{Number: own.Number, Time: own.Time, Until: 2*own.Time - previous, Key: own.Keyframe})
		previous = own.Time
		if err := cmp.Or(give(own, repeats), context.Cause(ctx)); err != nil || s.Done() {
			return err
		}
	}
	return nil
}

func (r *Reader) readFeed(give giver) error {
	s := plan.NewSelector(r.config.forPlan(), feedSlack)
	if r.config.Count > 0 {
		s.Spread(r.feed.first, r.feed.end)
	}
	var pace live.Pacer
	err := r.feed.run(s, func(frame *interop.Frame, repeats int) error {
		defer frame.Release()
		if r.live && r.feed.info.Frames > 0 { // a file
			if frame.Received = pace.Due(frame.Time); !live.Sleep(r.ctx, time.Until(frame.Received)) {
				return context.Cause(r.ctx)
			}
		} else if r.live && frame.Received.IsZero() {
			frame.Received = time.Now()
		}
		frame.Source, frame.FirstFieldOnly = r.name, frame.FirstFieldOnly || r.config.Fields == FirstField
		if r.config.ROI != (image.Rectangle{}) {
			frame.ROI = r.config.ROI
		}
		frame.Color.Matrix, frame.Color.Range = cmp.Or(r.config.Matrix, frame.Color.Matrix), cmp.Or(r.config.Range, frame.Color.Range)
		if err := frame.Validate(); err != nil {
			return fmt.Errorf("frame %d: %w", frame.Number, err)
		}
		from := frame.Planes[0].Memory.Device()
		if r.route.Transfer = r.opener.target.Reach((*compute.Device)(from)); r.route.Transfer == compute.Download {
			return fmt.Errorf("frame %d is on %s, and kernels run on another device: give the job that one", frame.Number, from.Name())
		}
		if r.live && frame.Number == 0 {
			r.tell(nil)
		}
		return give.repeat(frame, repeats)
	})
	return cmp.Or(err, s.Unmet())
}
