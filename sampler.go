package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

// maxClipPixels bounds the decoded pictures that one clip holds. It is about 1,000 of 1080p.
const maxClipPixels = 2 << 30

var errNoFrame = fmt.Errorf("%w: it holds no frame", source.ErrSelection)

func tooManyFrames(most int) error {
	return fmt.Errorf("a clip may have %d frames of this size: select fewer", most)
}

// Clip is some frames of one input.
type Clip struct {
	// Input has the clip's Selection, and its crop as ROI. A selection's Frames and Times come in the order given, with any repeats.
	source.Input
	// Length, if set, is just how many frames the clip has. The last is repeated where the selection has fewer.
	Length int
	// Flip mirrors the clip left to right, after the crop. A row's geometry says nothing of that.
	Flip bool
}

// Sampler reads clips in any order, as training does, and keeps its device and decoders between them. It is safe for
// concurrent use.
type Sampler struct {
	job       *job
	converter *convert.Converter
}

// NewSampler uses one device. Close must follow.
func NewSampler(config Config) (*Sampler, error) {
	config.Source.NoRetry, config.Roster, config.Monitor = true, nil, nil
	j, err := newJob(nil, config, nil)
	if err != nil {
		return nil, err
	}
	converter, err := convert.New(j.device)
	if err != nil {
		j.close()
		return nil, err
	}
	j.opener.DeferUploads()
	return &Sampler{j, converter}, nil
}

// Read returns a tensor with a row for each frame, which the caller releases, and how the input ended. The input's
// failure is an [*InputError].
func (s *Sampler) Read(ctx context.Context, clip Clip, spec convert.Spec) (*Batch, Report, error) {
	decoded, report, err := s.decodeClip(ctx, clip)
	if err != nil {
		return nil, report, err
	}
	batch, err := s.convertOne(spec, decoded)
	return batch, report, err
}

func (s *Sampler) decodeClip(ctx context.Context, clip Clip) (decodedClip, Report, error) {
	config, err := s.configFor(clip)
	if err != nil {
		return decodedClip{}, Report{}, &InputError{clip.Source(), err}
	}
	decoded, report := s.decode(ctx, clip.limited(config.Selection))
	defer decoded.Release()
	if report.Status == Failed {
		return decodedClip{}, report, &InputError{report.Source, report.Err}
	}
	frames, err := arrange(decoded, func(f *interop.Frame) int { return f.Number }, config.Selection, clip.Length)
	if err != nil {
		return decodedClip{}, report, &InputError{report.Source, err}
	}
	for _, frame := range frames {
		frame.Retain()
	}
	return decodedClip{clip, frames}, report, nil
}

// isOrdered reports whether a selection gives a clip its own order of frames.
func isOrdered(s source.Selection) bool { return s.Frames != nil || s.Times != nil }

func (s *Sampler) configFor(clip Clip) (source.Config, error) {
	config, err := s.job.Source.For(clip.Input)
	switch {
	case err != nil:
	case clip.Length < 0 || clip.Length > convert.MaxBatch:
		err = fmt.Errorf("length %d: want 1 to %d", clip.Length, convert.MaxBatch)
	case isOrdered(config.Selection) && config.Limit > 0:
		err = errors.New("a limit does not go with a clip's own order of frames: give a length")
	}
	return config, err
}

// limited puts the clip's length into its selection, so that nothing past its last frame is planned.
func (c Clip) limited(selection source.Selection) Clip {
	if !isOrdered(selection) && c.Length > 0 && selection.Part == (source.Part{}) {
		selection.Limit = min(cmp.Or(selection.Limit, c.Length), c.Length)
	}
	c.Selection = &selection
	return c
}

func (s *Sampler) decode(ctx context.Context, clip Clip) (frames pipeline.Items[*interop.Frame], _ Report) {
	limit, pixels := clip.Length, 0
	if isOrdered(*clip.Selection) {
		limit = 0
	}
	r := s.job.open(ctx, 0, clip.Input)
	r.read(limit, func(i item) error {
		defer i.Release()
		if pixels += i.frame.Width * i.frame.Height; pixels > maxClipPixels || len(frames) == convert.MaxBatch {
			return tooManyFrames(len(frames))
		}
		frames = append(frames, clip.view(i.frame))
		r.report.Frames++
		return nil
	})
	return frames, r.end(ctx)
}

func (c Clip) view(frame *interop.Frame) *interop.Frame {
	view := frame.View(c.mirror(frame.Region(), frame))
	view.Orientation.FlipX = view.Orientation.FlipX != c.Flip
	return view
}

func (c Clip) mirror(r image.Rectangle, frame *interop.Frame) image.Rectangle {
	if width := frame.Size().X; c.Flip {
		r.Min.X, r.Max.X = width-r.Max.X, width-r.Min.X
	}
	return r
}

// arrange makes a clip's rows of the frames that its selection has given, in ascending order.
func arrange[T any](selected []T, numberOf func(T) int, selection source.Selection, length int) (rows []T, _ error) {
	for _, number := range selection.Frames {
		at, found := slices.BinarySearchFunc(selected, number, func(f T, n int) int { return numberOf(f) - n })
		if !found {
			return nil, fmt.Errorf("%w: frame %d is outside it, or does not decode", source.ErrSelection, number)
		}
		rows = append(rows, selected[at])
	}
	if len(selected) < len(selection.Times) {
		return nil, fmt.Errorf("%w: the frame at one of its times does not decode", source.ErrSelection)
	}
	ascending := slices.Sorted(slices.Values(selection.Times))
	for _, at := range selection.Times {
		place, _ := slices.BinarySearch(ascending, at)
		rows = append(rows, selected[place])
	}
	if !isOrdered(selection) {
		rows = slices.Clone(selected)
	}
	if len(rows) == 0 {
		return nil, errNoFrame
	}
	for len(rows) < length {
		rows = append(rows, rows[len(rows)-1])
	}
	return rows[:cmp.Or(length, len(rows))], nil
}

// Close frees the sampler, once no Read is running. Its tensors stay valid.
func (s *Sampler) Close() { s.job.close() }
