package job

import (
	"context"
	"time"

	"github.com/vidinfer/vidinfer/pipeline"
)

// Queued is a result whose kernels may still be running.
type Queued[T interface{ Release() }] struct {
	Result T
	// Frames and Since are for the stage's metrics.
	Frames int
	Since  time.Time
	// Wait blocks until the result is complete.
	Wait func() error
}

// Release releases the result.
func (q Queued[T]) Release() { q.Result.Release() }

// Await passes on results once they are complete. It is a stage of its own, so that the stage before it can queue the
// next batch meanwhile. name is that stage's name in the metrics.
func Await[T interface{ Release() }](j *Job, name string, queued pipeline.Stream[Queued[T]]) pipeline.Stream[T] {
	return pipeline.Map(queued, 1, func(_ context.Context, q Queued[T]) (T, error) {
		defer j.Watch.Stage(name, q.Frames, q.Since)
		err := q.Wait()
		if err != nil {
			q.Release()
		}
		return q.Result, err
	})
}

// DeviceBatches is Batches for a stage that queues kernels and is followed by Await. One more batch is kept ready, so
// that decoding goes on while the device is busy.
func (j *Job) DeviceBatches(frames Frames, config Batching) pipeline.Stream[FrameBatch] {
	const depth = 2
	return pipeline.Buffer(j.Batches(frames, config, depth), 1)
}
