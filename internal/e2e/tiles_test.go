package e2e

import (
	"errors"
	"image"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// specksClip shows two red specks, each smaller than a pixel once the picture is shrunk to 64x64.
// The first moves from tile to tile
// along the top, with a textured patch around it. The second stands still at the bottom.
func specksClip(t *testing.T) string {
	const (
		picture = "-f lavfi -i color=gray:s=160x96:r=25:d=1.6,noise=alls=90,format=gray,scale=640:384,format=yuv420p"
		patch   = "-f lavfi -i color=gray:s=8x8:r=25:d=1.6,noise=alls=100,format=gray,scale=32:32,format=yuv420p," +
			"drawbox=12:12:6:6:red:fill"
		layout = "overlay=x=20+4*round(25*t):y=20,drawbox=500:330:6:6:red:fill"
	)
	return testclip.Make(t, "specks.mp4", picture+" "+patch+" -filter_complex "+layout+" "+testclip.X264+" -crf 8")
}

func requireSpecks(t *testing.T, r seen) {
	t.Helper()
	require.Len(t, r.Detections, 2, "frame %d", r.number)
	x := 32 + 4*float64(r.number)
	for _, want := range []infer.Box{{x, 32, x + 6, 38}, {500, 330, 506, 336}} {
		isThere := func(d infer.Detection) bool { return d.Box.IoU(want) > 0.3 }
		require.True(t, slices.ContainsFunc(r.Detections, isThere), "frame %d lacks %v: %v", r.number, want, r.Detections)
	}
}

func TestTilesFindWhatTheWholePictureHides(t *testing.T) {
	clip, spotter := specksClip(t), open(t, tm.Spotter(-1, 64).Save(t))
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		config := vidinfer.Config{OwnDevice: device, Batch: 8}
		config.Source.Frames = []int{0, 8, 23}
		task := vidinfer.Task{Model: spotter}
		task.Config.Preprocess = func(spec *convert.Spec) { spec.NoAntialias = false }
		require.Empty(t, inferAll(t, task, config, clip)[0][0].Detections)

		task.Tile = true
		task.Then, task.ThenConfig = open(t, tm.Means("colour", -1, 3, 8, 8).Save(t)), infer.Config{Head: infer.Raw}
		for _, r := range inferAll(t, task, config, clip)[0] {
			requireSpecks(t, r)
			colour := r.Detections[0].Then.Outputs[0]
			require.Greater(t, colour.DType.Float32s(colour.Data)[0], float32(0.7))
		}

		config.Source.ROI = image.Rect(300, 100, 640, 384)
		inROI := inferAll(t, task, config, clip)[0][0].Detections
		require.Len(t, inROI, 1)
		assert.Greater(t, inROI[0].Box.IoU(infer.Box{500, 330, 506, 336}), 0.3)
	})
}

func TestTheGateRunsOnlyTilesWithMotionOrObjects(t *testing.T) {
	const runsPerFrame = 9*5 + 1
	var pictures atomic.Int64
	task := vidinfer.Task{
		Model: open(t, tm.Spotter(-1, 64).Save(t)), Tile: true, Gate: true, Track: true, MaxAge: time.Second,
	}
	task.Config.Transform = func(input *interop.Tensor, _ convert.Spec) (*interop.Tensor, error) {
		pictures.Add(int64(input.Shape()[0]))
		return input.Retain(), nil
	}
	clip := specksClip(t)
	want := inferAll(t, task, vidinfer.Config{Batch: 1}, clip)[0]
	for _, r := range want {
		requireSpecks(t, r)
	}
	partialRuns := len(runs(want)) - 2
	assert.Subset(t, runs(want), []int{0, 25})
	assert.GreaterOrEqual(t, partialRuns, 2)
	assert.Less(t, int(pictures.Load()), 2*runsPerFrame+partialRuns*runsPerFrame/2)

	for _, results := range inferAll(t, task, vidinfer.Config{Batch: 7}, clip, clip) {
		assert.Equal(t, runs(want), runs(results))
		for i, r := range results {
			require.Equal(t, want[i].Detections, r.Detections)
		}
	}
}

func TestTilesThatMakeNoSenseAreRefused(t *testing.T) {
	spotter, clips := open(t, tm.Spotter(1, 32).Save(t)), open(t, tm.Identity(tm.U8, 1, 4, 8, 8, 3).Save(t))
	crop := infer.Config{Preprocess: func(spec *convert.Spec) { spec.Fit = convert.Crop }}
	inputs := vidinfer.Inputs(specksClip(t))
	for want, task := range map[string]vidinfer.Task{
		"head classify": {Model: open(t, tm.Means("logits", 1, 3, 8, 8).Save(t)), Tile: true},
		"head raw":      {Model: spotter, Config: infer.Config{Head: infer.Raw}, Tile: true},
		"takes clips":   {Model: clips, Config: infer.Config{Head: infer.Raw}, Tile: true},
		"fit crop":      {Model: spotter, Config: crop, Tile: true},
		"needs tiles":   {Model: spotter, TileSize: image.Pt(64, 64)},
		"3465 tiles":    {Model: spotter, Tile: true, Gate: true, TileSize: image.Pt(32, 32), TileOverlap: new(0.75)},
	} {
		var all error
		for _, err := range vidinfer.Infer(t.Context(), inputs, task, vidinfer.Config{}) {
			require.Error(t, err)
			all = errors.Join(all, err)
		}
		assert.ErrorContains(t, all, want)
	}
}
