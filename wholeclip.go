package vidinfer

import (
	"context"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/source"
)

// isWhole reports whether a clip is planned from its video's index, and converted frame by frame. A model that takes
// whole videos may want more frames than should be in memory at their full size.
func (c Clip) isWhole(spec convert.Spec) bool {
	return c.Length == 0 && spec.ClipLength == 0 && (c.Choose != nil || spec.NeedsClips())
}

// readWhole is Read for a clip that isWhole. place is the input's number in the stamps and the report.
func (s *Sampler) readWhole(ctx context.Context, place int, clip Clip, spec convert.Spec) (*Batch, Report, error) {
	outcome := job.Outcome{Source: clip.Source(), Input: place, IsURL: clip.IsURL()}
	batch, err := s.fillWhole(ctx, clip, spec, &outcome)
	if err != nil {
		outcome.Err = err
		return nil, reportOf(outcome), &InputError{clip.Source(), err}
	}
	return batch, reportOf(outcome), nil
}

func (s *Sampler) fillWhole(ctx context.Context, clip Clip, spec convert.Spec, outcome *job.Outcome) (*Batch, error) {
	selection, err := s.selectionOf(clip)
	if err != nil {
		return nil, err
	}
	video, err := s.core.Opener.OpenVideo(ctx, clip.Input)
	if err != nil {
		return nil, err
	}
	defer video.Close()
	whole := sampling.Whole{Converter: s.converter, Spec: spec, Selection: selection, Choose: clip.Choose, Flip: clip.Flip}
	if s.core.OnOpen != nil {
		whole.OnPlan = func(info source.Info) { s.core.OnOpen(outcome.Input, info) }
	}
	filled, err := whole.Read(ctx, video)
	if err != nil {
		return nil, err
	}
	outcome.Frames, outcome.Damage, outcome.Warnings = len(filled.Rows), filled.Damage, filled.Warnings
	outcome.Route = filled.Route
	outcome.Route.Reasons = slices.Concat(s.core.Reasons, filled.Route.Reasons)

	batch := &Batch{Tensor: filled.Tensor, Rows: make([]Row, len(filled.Rows))}
	for i, row := range filled.Rows {
		batch.Rows[i] = Row(row)
		batch.Rows[i].Input = outcome.Input
	}
	batch.Grid = gridOf(filled.Spec, batch.Rows, filled.Span)
	return batch, nil
}
