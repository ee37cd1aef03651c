package vidinfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/internal/job/schedule"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// maxClipPixels bounds the decoded pictures that one clip holds. It is about 1,000 pictures of 1080p.
const maxClipPixels = 2 << 30

func tooManyFrames(limit int) error {
	return fmt.Errorf("a clip may have %d frames of this size: select fewer", limit)
}

// Clip is some frames of one input.
type Clip struct {
	// Input has the clip's Selection, and its crop as ROI. A selection's Frames and Times come in the order given,
	// with any repeats.
	source.Input
	// Length, if set, is the exact number of frames. The last frame is repeated where the selection has fewer.
	Length int
	// Flip mirrors the clip left to right, after the crop. A row's geometry does not show the mirroring.
	Flip bool
	// Choose, if set, picks the frames, unless there is a Length or the selection has more than a Start and an End.
	Choose Chooser

	// recrop, if set, takes over the clip's decoded frames, and returns views of other regions. Random crops use it.
	recrop func(job.FrameBatch) job.FrameBatch
}

// Sampler reads clips in any order, as training does, and keeps its device and decoders between them. It is safe for
// concurrent use.
type Sampler struct {
	core      *job.Job
	converter *convert.Converter
}

// NewSampler uses one device. Close must follow.
func NewSampler(config Config) (*Sampler, error) {
	config.Source.NoRetry, config.Roster, config.Monitor = true, nil, nil
	core, err := config.openCore(nil, config.Device)
	if err != nil {
		return nil, err
	}
	converter, err := convert.New(core.Device)
	if err != nil {
		core.Close()
		return nil, err
	}
	core.Needs.Color = true
	core.Opener.DeferUploads()
	return &Sampler{core, converter}, nil
}

// Read returns a tensor with a row for each frame, which the caller releases, and how the input ended. The input's
// failure is an [*InputError]. With the layout NCTHW the tensor is [C, T, H, W], and with patches it has a row for each
// patch.
func (s *Sampler) Read(ctx context.Context, clip Clip, spec convert.Spec) (*Batch, Report, error) {
	if clip.isWhole(spec) {
		return s.readWhole(ctx, 0, clip, spec)
	}
	frames, report, err := s.decodeClip(ctx, clip)
	if err != nil {
		return nil, report, err
	}
	return s.convertOne(spec, clip, frames, report)
}

// Close frees the sampler, once no Read is running. Its tensors stay valid.
func (s *Sampler) Close() { s.core.Close() }

// decodeClip returns an owned frame for each row.
func (s *Sampler) decodeClip(ctx context.Context, clip Clip) (job.FrameBatch, Report, error) {
	selection, err := s.selectionOf(clip)
	if err != nil {
		return nil, Report{}, &InputError{clip.Source(), err}
	}
	decoded, report := s.decode(ctx, clip, selection)
	defer decoded.Release()
	if report.Status == Failed {
		return nil, report, &InputError{report.Source, report.Err}
	}
	rows, err := sampling.Arrange(decoded, func(f *interop.Frame) int { return f.Number }, selection, clip.Length)
	if err != nil {
		return nil, report, &InputError{report.Source, err}
	}
	for _, frame := range rows {
		frame.Retain()
	}
	return rows, report, nil
}

// selectionOf returns the selection that a clip is read by, or why it cannot be read.
func (s *Sampler) selectionOf(clip Clip) (source.Selection, error) {
	config, err := s.core.Source.For(clip.Input)
	switch {
	case err != nil:
	case clip.Length < 0 || clip.Length > convert.MaxBatch:
		err = fmt.Errorf("length %d: want 1 to %d", clip.Length, convert.MaxBatch)
	case sampling.HasOwnOrder(config.Selection) && config.Limit > 0:
		err = errors.New("a limit does not go with a clip's own order of frames: give a length")
	}
	return sampling.Limited(config.Selection, clip.Length), err
}

// decode returns the selected frames in ascending order, cropped and mirrored.
func (s *Sampler) decode(ctx context.Context, clip Clip, selection source.Selection) (frames job.FrameBatch, _ Report) {
	clip.Selection = &selection
	pixels := 0
	reading := s.core.OpenInput(ctx, 0, clip.Input)
	reading.Read(func(frame *interop.Frame) error {
		defer frame.Release()
		pixels += frame.Width * frame.Height
		if pixels > maxClipPixels || len(frames) == convert.MaxBatch {
			return tooManyFrames(len(frames))
		}
		frames = append(frames, sampling.View(frame, clip.Flip))
		reading.Admitted(frame.Stamp)
		if len(frames) == clip.Length && !sampling.HasOwnOrder(selection) {
			return schedule.ErrEnough
		}
		return nil
	})
	reading.End()
	return frames, reportOf(reading.Outcome())
}

// convertOne owns the frames.
func (s *Sampler) convertOne(spec convert.Spec, clip Clip, frames job.FrameBatch, report Report,
) (*Batch, Report, error) {
	var result ClipResult
	sampling.Convert(s.converter, spec, clip.awaiting(frames, &result))
	return result.Batch, report, result.Err
}

// awaiting returns the decoded clip, whose conversion will fill in the result.
func (c Clip) awaiting(frames job.FrameBatch, result *ClipResult) sampling.Clip {
	return sampling.Clip{Frames: frames, Done: func(tensor *interop.Tensor, spec convert.Spec, err error) {
		if err != nil {
			result.Err = err
			return
		}
		result.Batch = &Batch{Tensor: tensor, Rows: make([]Row, len(frames))}
		for i, frame := range frames {
			result.Batch.Rows[i] = Row(sampling.RowOf(frame, spec, c.Flip))
		}
		result.Batch.Grid = gridOf(spec, result.Batch.Rows, 0)
	}}
}
