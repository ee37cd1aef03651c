package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"iter"
	"time"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/raw"
)

// feed gives the selected frames of an input that needs no decoder. It owns what it passes to give.
type feed struct {
	info Info
	run  func(s *selector, give func(frame *interop.Frame, repeats int) error) error
}

// feedSlack is for times that were rounded to nanoseconds.
const feedSlack = time.Microsecond

var errNoCount = errors.New("a count of frames needs an input that can seek, not a pipe or a live one")

func (r *Reader) openFeed(ctx context.Context, in Input) (err error) {
	r.route = Route{Decoder: NoDecoder, Transfer: r.target.Reach(nil), Device: r.target.Traits().Name}
	switch {
	case r.config.Decoder.kind() != Auto && r.config.Decoder != Software:
		return fmt.Errorf("decoder %s: these frames need no decoding", r.config.Decoder)
	case in.OwnFrames != nil && r.config.Count > 0:
		return errNoCount
	case in.OwnFrames != nil:
		r.feed = &feed{Info{Container: "frames"}, func(s *selector, give func(*interop.Frame, int) error) error {
			return runOwn(ctx, in.OwnFrames(ctx), s, give)
		}}
		return nil
	case in.IsURL() || in.remote() != nil:
		return errors.New("raw frames are read from a file or a pipe, not a URL or a camera")
	}
	if r.location, err = locate(ctx, in, r.config); err != nil {
		return err
	}
	return r.openRaw(ctx, *r.config.Raw)
}

func (r *Reader) openRaw(ctx context.Context, config raw.Config) error {
	frames, err := raw.NewReader(r.location.Reader(), config)
	if err != nil {
		return err
	}
	take := func(s *selector, n int) int { return s.take(moment{n, config.Time(n)}, config.Time(n+1), true) }
	if r.config.Count > 0 {
		if frames.Len() < 0 {
			return errNoCount
		}
		r.counted = newSelector(Selection{Start: r.config.Start, End: r.config.End}, feedSlack)
		r.counted.counting = true
		for n := range frames.Len() {
			take(r.counted, n)
		}
	}
	count := max(frames.Len(), 0)
	info := Info{Container: "raw", Codec: "rawvideo", FrameRate: config.Rate(), Frames: count, Duration: config.Time(count)}
	r.feed = &feed{info, func(s *selector, give func(*interop.Frame, int) error) (err error) {
		for n := 0; err == nil && !s.done(); n++ {
			// The selector must not hear of a frame that turns out not to be there.
			ahead := *s
			var frame *interop.Frame
			if repeats := take(&ahead, n); repeats == 0 {
				err = frames.Skip()
			} else if frame, err = frames.Read(); err == nil {
				err = give(frame, repeats)
			}
			if errors.Is(err, io.EOF) {
				return map[bool]error{true: avio.ErrEmpty}[n == 0]
			}
			*s, err = ahead, cmp.Or(err, context.Cause(ctx))
		}
		return err
	}}
	return nil
}

// runOwn takes a frame to be on show for as long as the one before was, so that none waits for the next.
func runOwn(ctx context.Context, frames iter.Seq2[*interop.Frame, error], s *selector, give func(*interop.Frame, int) error) error {
	number, previous := 0, time.Duration(0)
	for frame, err := range frames {
		if err != nil || frame == nil {
			return cmp.Or(err, errors.New("a frame is nil"))
		}
		own := frame.View(frame.ROI)
		frame.Release()
		own.Number, number = number, number+1
		repeats := s.take(moment{own.Number, own.Time}, 2*own.Time-previous, own.Keyframe)
		previous = own.Time
		if err := cmp.Or(give(own, repeats), context.Cause(ctx)); err != nil || s.done() {
			return err
		}
	}
	return nil
}

func (r *Reader) runFeed(yield func(*interop.Frame, error) bool) error {
	s := newSelector(r.config.Selection, feedSlack)
	if r.counted != nil {
		s.spread(r.counted)
	}
	var pace pacer
	err := r.feed.run(s, func(frame *interop.Frame, repeats int) error {
		defer frame.Release()
		if r.live && r.feed.info.Frames > 0 { // a file
			if frame.Received = pace.due(frame.Time); !sleep(r.ctx, time.Until(frame.Received)) {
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
		if r.route.Transfer = r.target.Reach((*compute.Device)(from)); r.route.Transfer == compute.Download {
			return fmt.Errorf("frame %d is on %s, and kernels run on another device: give the job that one", frame.Number, from.Name())
		}
		if r.live && frame.Number == 0 {
			r.tell(nil)
		}
		return repeat(frame, repeats, yield)
	})
	return cmp.Or(err, s.unmet())
}
