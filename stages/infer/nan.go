package infer

import (
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// NaNError tells of the frames for which a model gave NaN or infinity.
type NaNError struct {
	Model string
	// Results holds the indices of those frames' results, which are empty. Frames holds the frames' numbers.
	Results, Frames []int
}

func (e *NaNError) Error() string { return e.Unwrap().Error() }

// Unwrap returns an [*option.Error] for the engine's precision, since an overflow in f16 is a common cause.
func (e *NaNError) Unwrap() error {
	return option.Errorf(option.Precision,
		"frame %d: model %s gives NaN or infinity for it: check the preprocessing, or give %s",
		e.Frames[0], e.Model, option.Precision.With(string(F32)))
}

// findNaN returns a [*NaNError] if the head left any result empty. Each result stands for the same number of frames.
func findNaN(model string, results []Result, frames []*interop.Frame) error {
	found := &NaNError{Model: model}
	for i, result := range results {
		if result.Detections == nil && result.Classes == nil && result.Outputs == nil {
			first := frames[i*len(frames)/len(results)]
			found.Results = append(found.Results, i)
			found.Frames = append(found.Frames, first.Number)
		}
	}
	if found.Results == nil {
		return nil
	}
	return found
}
