package eventing

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// The news of a fault overtakes the camera's last frames, which are still in the graph.
func TestDownWaitsForTheLastFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kinds []events.Kind
		var numbers []int
		j := job.New(job.Config{})
		s := newStage(j, Config{OnEvent: func(event events.Event, _ *interop.Frame) error {
			kinds, numbers = append(kinds, event.Kind), append(numbers, event.Number)
			return nil
		}})
		arrive := func(number, gaps int, received time.Time) {
			frame := new(interop.Frame)
			frame.Width, frame.Height = 99, 99
			frame.Stamp = interop.Stamp{Number: number, Time: time.Duration(number), GapsSoFar: gaps, Received: received}
			found := infer.Result{Detections: []infer.Detection{{Track: 1 + gaps, Box: infer.Box{0, 0, 9, 9}}}}
			_, err := s.update(&infer.Inference{Frame: frame, Result: found})
			require.NoError(t, err)
		}
		fail := func() { j.OnChange("a", 0, errors.New("gone"), source.Route{}) }

		before := time.Now()
		arrive(0, 0, before)
		fail()
		for number := 1; number <= 2; number++ {
			time.Sleep(drainTime - time.Millisecond)
			arrive(number, 0, before)
			fail()
		}
		time.Sleep(2 * drainTime)
		arrive(3, 0, before) // too late
		arrive(4, 1, time.Now())
		s.close()
		assert.Equal(t, []events.Kind{"start", "end", "down", "up", "start", "end"}, kinds)
		assert.Equal(t, []int{0, 2, 2, 4, 4, 4}, numbers)
	})
}
