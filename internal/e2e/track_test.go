package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// The camera jumps by the distance between two small posts, so by the boxes alone each post becomes its neighbour.
func TestTrackSearchesForTheCamerasMotion(t *testing.T) {
	const jump = 40
	clip := testclip.Make(t, "pan.mp4", "-f lavfi -i color=gray:size=120x60:rate=25,noise=alls=100,loop=-1:1,"+
		"scale=960:480,crop=640:360:40*n:0 -frames:v 4 "+testclip.X264)
	// The results of a slow model come in batches of one.
	numbers := func(t *testing.T, device *interop.Device, config track.Config, delay time.Duration) (numbers []int) {
		findPosts := func(ctx context.Context, frame *interop.Frame) (*infer.Inference, error) {
			time.Sleep(delay)
			inference := &infer.Inference{Frame: frame}
			for post := range 2 * min(frame.Number, 1) { // the first frame is empty, so the second needs no search
				x := float64(300 + jump*(post-frame.Number))
				d := infer.Detection{Class: infer.Class{Score: 0.9}, Box: infer.Box{x, 100, x + 12, 130}}
				inference.Detections = append(inference.Detections, d)
			}
			return inference, ctx.Err()
		}
		graph := func(job *vidinfer.Job, frames frameStream) vidinfer.InferenceStream {
			return job.TrackWith(pipeline.Map(frames, 1, findPosts), config)
		}
		results := vidinfer.Run(t.Context(), vidinfer.Inputs(clip), vidinfer.Config{OwnDevice: device}, graph)
		for inference, err := range results {
			require.NoError(t, err)
			for _, d := range inference.Detections {
				numbers = append(numbers, d.Track)
			}
		}
		return numbers
	}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		want := []int{1, 2, 1, 2, 1, 2}
		assert.Equal(t, want, numbers(t, device, track.Config{}, 0))
		assert.Equal(t, want, numbers(t, device, track.Config{}, 30*time.Millisecond))
		assert.NotEqual(t, want, numbers(t, device, track.Config{NoMotion: true}, 0))
	})
}
