package inference

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
	"github.com/vidinfer/vidinfer/stages/track"
)

// Track numbers each input's detections.
func Track(in pipeline.Stream[*infer.Inference], annotator *job.Annotator) pipeline.Stream[*infer.Inference] {
	trackers := map[int]*inputTracker{}
	return pipeline.Process(in, pipeline.Processor[*infer.Inference, *infer.Inference]{
		Item: func(_ context.Context, inference *infer.Inference, emit func(*infer.Inference) error) error {
			input := inference.Frame.Input
			if trackers[input] == nil {
				trackers[input] = new(inputTracker)
			}
			trackers[input].update(inference)
			annotator.Show(inference.Frame, func(c *sink.Canvas) { c.Result(inference.Result) })
			return emit(inference)
		},
		InputEnded: func(input int, _ func(*infer.Inference) error) error {
			delete(trackers, input)
			return nil
		},
	})
}

type inputTracker struct {
	tracker   track.Tracker
	lastStamp interop.Stamp
	lastSize  image.Point
}

func (t *inputTracker) update(inference *infer.Inference) {
	frame := inference.Frame
	if inference.Cut || frame.Size() != t.lastSize || window.GapBetween(t.lastStamp, frame.Stamp) {
		t.tracker.Reset()
		inference.Ended = t.tracker.Ended()
	}
	t.lastStamp, t.lastSize = frame.Stamp, frame.Size()

	// Every detection that is reported gets a number, whatever the model's threshold was.
	minScore := math.Inf(1)
	for _, d := range inference.Detections {
		minScore = min(minScore, d.Score)
	}
	all := slices.Concat(inference.Detections, inference.Weak)
	t.tracker.Update(frame.Time, all, minScore)
	inference.Ended = slices.Concat(inference.Ended, t.tracker.Ended())
	copy(inference.Detections, all)
	inference.Weak = nil
}
