package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// fixedDetector is an end-to-end export for one of Ultralytics' tasks. It gives the same row for every picture, with
// rows of zeros after it.
func fixedDetector(task string, row ...float32) *tm.Graph {
	const rows = 300
	values := slices.Concat(row, make([]float32, (rows-1)*len(row)))
	return tm.New(tm.F32, 1, 3, 320, 320).Constant("output0", values, rows, len(row)).
		Meta("task", task).Meta("names", "{0: 'spot'}").Meta("end2end", "True")
}

func TestShapesAreTrackedCarriedAndGivenToASecondModel(t *testing.T) {
	// Each model finds the walker where it starts. The picture lies 40 pixels down in the letterbox.
	for name, c := range map[string]struct {
		model *tm.Graph
		// left returns an x that starts at the box's left edge.
		left func(infer.Detection) float64
	}{
		"key points": {
			fixedDetector("pose", 20, 120, 84, 184, 0.9, 0, 20, 150, 0.8).Meta("kpt_shape", "[1, 3]"),
			func(d infer.Detection) float64 { return d.Keypoints[0][0] },
		},
		"corners": {
			fixedDetector("obb", 52, 152, 64, 64, 0.9, 0, 0),
			func(d infer.Detection) float64 { return min(d.Corners[0][0], d.Corners[2][0]) },
		},
		"mask": {
			fixedDetector("segment", 20, 120, 84, 184, 0.9, 0, 1, 1).
				Constant("output1", slices.Repeat([]float32{5}, 2*80*80), 2, 80, 80),
			func(d infer.Detection) float64 { return float64(d.Mask.RLE()[0] / d.Mask.Size().Y) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			task := vidinfer.Task{
				Model: open(t, c.model.Save(t)), Gate: true, Track: true,
				Then: open(t, tm.Means("colour", -1, 3, 8, 8).Save(t)), ThenConfig: infer.Config{Head: infer.Raw},
			}
			var config vidinfer.Config
			config.Source.Limit = 8
			results := inferAll(t, task, config, walking(t))[0]
			require.Equal(t, []int{0}, runs(results))
			for _, r := range results {
				require.Len(t, r.Detections, 1)
				d := r.Detections[0]
				assert.Equal(t, 1, d.Track)
				assert.InDelta(t, walker(r.number)[0], c.left(d), 3, "frame %d", r.number)
				colour := d.Then.Outputs[0]
				assert.InDeltaSlice(t, []float32{0.88, 0, 0}, colour.DType.Float32s(colour.Data), 0.06)
			}
		})
	}
}
