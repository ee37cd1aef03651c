package e2e

import (
	"context"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// BenchmarkGraphAgainstInfer has Infer take turns with the same job joined by hand: a user's filter, the model, the
// tracker and a user's sink. It also runs the graph that adds motion in a second branch.
func BenchmarkGraphAgainstInfer(b *testing.B) {
	modelPath, videos := os.Getenv("VIDINFER_BENCH_MODEL"), os.Getenv("VIDINFER_BENCH_INPUT")
	if modelPath == "" || videos == "" {
		b.Skip("set VIDINFER_BENCH_MODEL to a detector, and VIDINFER_BENCH_INPUT to a video or a folder")
	}
	model, err := infer.Open(b.Context(), modelPath, nil)
	require.NoError(b, err)
	inputs, task, config := vidinfer.Inputs(videos), vidinfer.Task{Model: model}, vidinfer.Config{}
	byHand := func(job *vidinfer.Job, frames frameStream) vidinfer.InferenceStream {
		kept := pipeline.Filter(frames, func(context.Context, *interop.Frame) (bool, error) { return true, nil })
		ignore := vidinfer.SinkFunc[*infer.Inference](func(*infer.Inference) error { return nil })
		return vidinfer.Write(job, job.Track(job.Infer(kept, task)), ignore)
	}
	var loop, hand, withMotion rate
	for b.Loop() {
		addRun(b, &loop, vidinfer.Infer(b.Context(), inputs, vidinfer.Task{Model: model, Track: true}, config))
		addRun(b, &hand, vidinfer.Run(b.Context(), inputs, config, byHand))
		addRun(b, &withMotion, vidinfer.Run(b.Context(), inputs, config, motionAndObjects(task)))
	}
	b.ReportMetric(loop.perSecond(), "infer-frames/s")
	b.ReportMetric(hand.perSecond(), "by-hand-frames/s")
	b.ReportMetric(withMotion.perSecond(), "with-motion-frames/s")
}

type rate struct {
	results int
	took    time.Duration
}

func (r rate) perSecond() float64 { return float64(r.results) / r.took.Seconds() }

// addRun times a loop from its first result to its last, which leaves out the loading of the model.
func addRun[T any](b *testing.B, r *rate, results iter.Seq2[T, error]) {
	var last time.Time
	for _, err := range results {
		require.NoError(b, err)
		now := time.Now()
		if !last.IsZero() {
			r.results++
			r.took += now.Sub(last)
		}
		last = now
	}
}
