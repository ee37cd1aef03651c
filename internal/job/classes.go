package job

import (
	"context"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// WithOwnClasses adds the stages that run a model, and has the model report the classes of each input that has its own.
// The model then drops the other classes itself, so that they reach no gate, second model or tracker.
func (j *Job) WithOwnClasses(
	frames Frames, model *infer.Runner, run func(Frames) (pipeline.Stream[*infer.Inference], error),
) (pipeline.Stream[*infer.Inference], error) {
	hasClasses := func(in source.Input) bool { return in.Classes != nil }
	if j.Roster == nil && !slices.ContainsFunc(j.Inputs, hasClasses) {
		return run(frames)
	}
	settings := j.NewSettings()
	frames = pipeline.Process(frames, pipeline.Processor[*interop.Frame, *interop.Frame]{
		Item: func(_ context.Context, frame *interop.Frame, emit func(*interop.Frame) error) error {
			setClasses := func(in source.Input) error { return model.SetClasses(frame.Input, in.Classes) }
			if !settings.Follow(frame.Input, setClasses) {
				frame.Release()
				return nil
			}
			return emit(frame)
		},
		InputEnded: func(input int, _ func(*interop.Frame) error) error {
			settings.Forget(input)
			return nil
		},
	})
	inferences, err := run(frames)
	if err != nil {
		return inferences, err
	}
	return pipeline.Process(inferences, pipeline.Processor[*infer.Inference, *infer.Inference]{
		Item: func(_ context.Context, inference *infer.Inference, emit func(*infer.Inference) error) error {
			return emit(inference)
		},
		// Only here has the model seen the input's last frame.
		InputEnded: func(input int, _ func(*infer.Inference) error) error { return model.SetClasses(input, nil) },
	}), nil
}
