package vidinfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Video is an open file whose frames are read as tensors, in any order. It is safe for concurrent use, and serves one
// read at a time.
type Video struct {
	sampler *Sampler
	frames  *source.Video
	name    string
	spec    convert.Spec
	// using is read-locked by each call, so that Close waits for the calls that are running.
	using        sync.RWMutex
	closeSampler func()
}

// OpenVideo indexes a file, a URL, or an input with a ReaderAt or a Reader that can seek. The context governs only the
// opening. A selection plays no part. Close must follow.
func OpenVideo(ctx context.Context, in source.Input, spec convert.Spec, config Config) (*Video, error) {
	sampler, err := NewSampler(config)
	if err != nil {
		return nil, err
	}
	v, err := sampler.Open(ctx, in, spec)
	if err != nil {
		sampler.Close()
		return nil, err
	}
	v.closeSampler = sync.OnceFunc(sampler.Close)
	return v, nil
}

// Open is [OpenVideo] on the sampler's device, for programs that open many. The sampler must outlive the video.
func (s *Sampler) Open(ctx context.Context, in source.Input, spec convert.Spec) (*Video, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	v, err := s.open(ctx, in, spec)
	if err != nil || spec.Width > 0 || spec.HasPatches() { // the size of patches depends on each read's length
		return v, err
	}
	// As in reading through, all frames have the size of the first.
	first, err := v.frames.First(ctx)
	defer first.Release()
	if err != nil {
		v.Close()
		return nil, &InputError{v.name, err}
	}
	for _, frame := range first.Frames {
		v.spec = spec.Resolve(frame)
	}
	return v, nil
}

func (s *Sampler) open(ctx context.Context, in source.Input, spec convert.Spec) (*Video, error) {
	frames, err := s.core.Opener.OpenVideo(ctx, in)
	if err != nil {
		return nil, &InputError{in.Source(), err}
	}
	return &Video{sampler: s, frames: frames, name: in.Source(), spec: spec, closeSampler: func() {}}, nil
}

// Len is the exact number of frames.
func (v *Video) Len() int { return v.frames.Len() }

// Stamps returns every frame's number, time and container timestamp, and whether it is a keyframe.
func (v *Video) Stamps() []interop.Stamp { return v.frames.Stamps() }

// Describe gives the stream's facts. It decodes the first picture, since that has the last word on size and colour.
func (v *Video) Describe(ctx context.Context) (*Description, error) {
	v.using.RLock()
	defer v.using.RUnlock()
	decoded, err := v.frames.First(ctx)
	defer decoded.Release()
	if err != nil {
		return nil, &InputError{v.name, err}
	}
	d := &Description{Source: v.name, Info: v.frames.Info(), Route: v.report(decoded, 0).Route}
	for _, frame := range decoded.Frames {
		d.setPicture(frame)
	}
	return d, nil
}

// Read returns a tensor with a row for each number, in the order given, which the caller releases. A read that
// follows on from the last goes on from where the decoder is. The input's failure is an [*InputError], which wraps
// [source.ErrSelection] for a number that is out of range, and [source.ErrClosed] after Close.
func (v *Video) Read(ctx context.Context, numbers ...int) (*Batch, Report, error) {
	v.using.RLock()
	defer v.using.RUnlock()
	decoded, err := v.decode(ctx, numbers, 0)
	if err != nil {
		return nil, Report{Source: v.name, Status: Failed, Err: err}, &InputError{v.name, err}
	}
	defer decoded.Release()
	frames, report, err := v.clipOf(decoded, numbers, Clip{})
	if err != nil {
		return nil, report, err
	}
	return v.sampler.convertOne(v.spec, Clip{}, frames, report)
}

// At is Read for the frames on show at some times. With a tolerance above 0 it takes the nearest frames instead, and
// fails if a nearest frame is further away than that.
func (v *Video) At(ctx context.Context, times []time.Duration, tolerance time.Duration) (*Batch, Report, error) {
	numbers := make([]int, len(times))
	for i, at := range times {
		var err error
		if numbers[i], err = v.frames.At(at, tolerance); err != nil {
			return nil, Report{Source: v.name, Status: Failed, Err: err}, &InputError{v.name, err}
		}
	}
	return v.Read(ctx, numbers...)
}

// maxFrames is how many decoded pictures of this video fit in a number of pixels.
func (v *Video) maxFrames(pixels int) int {
	size := v.frames.Size()
	return min(max(pixels/max(size.X*size.Y, 1), 1), convert.MaxBatch)
}

func (v *Video) decode(ctx context.Context, numbers []int, cores int) (source.Decoded, error) {
	if len(numbers) == 0 {
		return source.Decoded{}, sampling.ErrNoFrame
	}
	if limit := v.maxFrames(maxClipPixels); len(numbers) > limit {
		return source.Decoded{}, tooManyFrames(limit)
	}
	return v.frames.Read(ctx, numbers, cores)
}

func (v *Video) report(decoded source.Decoded, frames int) Report {
	report := Report{Source: v.name, Status: OK, Frames: frames, Route: decoded.Route, Warnings: decoded.Warnings}
	report.Route.Reasons = slices.Concat(v.sampler.core.Reasons, report.Route.Reasons)
	if decoded.Damage != nil {
		report.Status, report.Err = Damaged, decoded.Damage
	}
	return report
}

// clipOf borrows the decoded frames, and returns an owned frame for each number.
func (v *Video) clipOf(decoded source.Decoded, numbers []int, clip Clip) (job.FrameBatch, Report, error) {
	report := v.report(decoded, len(numbers))
	var views job.FrameBatch
	for _, number := range numbers {
		view, err := clip.viewOf(decoded, number)
		if err != nil {
			views.Release()
			report.Status, report.Err = Failed, fmt.Errorf("frame %d: %w", number, err)
			return nil, report, &InputError{v.name, report.Err}
		}
		views = append(views, view)
	}
	return views, report, nil
}

// viewOf crops and mirrors a frame that other clips may share.
func (c Clip) viewOf(decoded source.Decoded, number int) (*interop.Frame, error) {
	frame := decoded.Frames[number]
	if frame == nil {
		return nil, cmp.Or(decoded.Damage, source.ErrDamaged)
	}
	cropped := frame.View(cmp.Or(c.ROI, frame.ROI))
	defer cropped.Release()
	if err := cmp.Or(cropped.Validate(), convert.CheckColor(frame.Color)); err != nil {
		return nil, err
	}
	return sampling.View(cropped, c.Flip), nil
}

// Close frees the video, once the reads that are running have ended. Its tensors stay valid. Close may be repeated.
func (v *Video) Close() {
	v.using.Lock()
	defer v.using.Unlock()
	v.frames.Close()
	v.closeSampler()
}
