package bench

import (
	"context"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/shots"
)

// Shots is [Tensors] for finding shots.
func Shots(ctx context.Context, inputs []source.Input, config vidinfer.Config) ([]Speed, error) {
	// Shots are too rare to time, so the frames are counted as the stage takes them.
	one := func(_ context.Context, frame *interop.Frame) (int, error) {
		frame.Release()
		return 1, nil
	}
	none := func(context.Context, *shots.Shot) (int, error) { return 0, nil }
	graph := func(j *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[int] {
		branches := pipeline.FanOut(frames, 2, (*interop.Frame).Retain)
		found := j.Shots(branches[0], vidinfer.ShotOptions{})
		return pipeline.Merge(pipeline.Map(found, 1, none), pipeline.Map(branches[1], 1, one))
	}
	count := func(frames int) int { return frames }
	return measureKernels(ctx, inputs, config, subject[int]{graph, count}, "detect", "shots")
}
