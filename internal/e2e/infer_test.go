package e2e

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func open(t *testing.T, path string) *infer.Model {
	t.Helper()
	model, err := infer.Open(t.Context(), path, nil)
	require.NoError(t, err)
	return model
}

// seen is an inference, without its frame.
type seen struct {
	infer.Inference
	number int
}

func inferAll(t *testing.T, task vidinfer.Task, config vidinfer.Config, paths ...string) map[int][]seen {
	t.Helper()
	all, ended := map[int][]seen{}, map[int]bool{}
	config.OnDone = func(r vidinfer.Report) { ended[r.Input] = true }
	for inference, err := range vidinfer.Infer(t.Context(), vidinfer.Inputs(paths...), task, config) {
		require.NoError(t, err)
		require.NoError(t, inference.Frame.Validate())
		require.False(t, ended[inference.Frame.Input], "a report came before its last result")
		all[inference.Frame.Input] = append(all[inference.Frame.Input], seen{*inference, inference.Frame.Number})
	}
	require.Len(t, ended, len(paths))
	return all
}

const (
	backdrop = "-f lavfi -i color=gray:s=80x60:r=25:d=4,noise=alls=90,format=gray,scale=320:240,format=yuv420p"
	redNoise = "geq=r=210+45*mod(X*X*7+Y*Y*13+X*Y\\,11)/11:g=0:b=0"
	redBlock = "-f lavfi -i color=black:s=16x16:r=25:d=4,format=gbrp," + redNoise + ",scale=64:64"
)

// spotClip shows a textured red block on a still backdrop, where the overlay filter's options put it.
func spotClip(t *testing.T, overlay string) string {
	recipe := backdrop + " " + redBlock + " -filter_complex overlay=" + overlay + " " + testclip.X264 + " -crf 12"
	return testclip.Make(t, "spot.mp4", recipe)
}

func walking(t *testing.T) string { return spotClip(t, "x=20+2*round(25*t):y=80") }

func walker(number int) infer.Box {
	return infer.Box{20 + 2*float64(number), 80, 84 + 2*float64(number), 144}
}

func TestInferOnEveryEngineKeepsEachInputInOrder(t *testing.T) {
	clip := walking(t)
	for _, entry := range engines.List() {
		for _, batch := range []int{1, 4, -1} {
			t.Run(fmt.Sprint(entry.Name, " ", entry.Device, " ", batch), func(t *testing.T) {
				if !entry.Usable && entry.Device != "cpu" {
					t.Skip("needs its hardware: ", entry.Reason)
				}
				engine := engines.Config{Name: entry.Name, Device: entry.Device}
				task := vidinfer.Task{Model: open(t, tm.Spotter(batch, 160).Save(t)), Engine: engine}
				config := vidinfer.Config{Batch: 7}
				config.Source.Every = 3
				for _, results := range inferAll(t, task, config, clip, clip, clip) {
					require.Len(t, results, 34)
					for i, r := range results {
						require.Equal(t, 3*i, r.number)
						require.Len(t, r.Detections, 1)
						require.Greater(t, r.Detections[0].Box.IoU(walker(r.number)), 0.85)
					}
				}
			})
		}
	}
}

func runs(results []seen) (numbers []int) {
	for _, r := range results {
		if r.Inferred {
			numbers = append(numbers, r.number)
		}
	}
	return numbers
}

func TestGate(t *testing.T) {
	task := vidinfer.Task{Model: open(t, tm.Spotter(1, 160).Save(t)), Gate: true, Track: true}
	for _, results := range inferAll(t, task, vidinfer.Config{}, walking(t), walking(t)) {
		require.Len(t, results, 100)
		assert.Less(t, len(runs(results)), 10)
		for _, r := range results {
			require.Len(t, r.Detections, 1)
			require.Equal(t, 1, r.Detections[0].Track)
			require.Greater(t, r.Detections[0].Box.IoU(walker(r.number)), 0.8, "boxes ride the vectors: frame %d", r.number)
		}
	}

	gated := func(clip string) []seen { return inferAll(t, task, vidinfer.Config{}, clip)[0] }
	still := spotClip(t, "x=100:y=80")
	assert.Equal(t, []int{0, 75}, runs(gated(still)))
	passing := gated(spotClip(t, "x=100:y=80:enable=between(n\\,30\\,49)"))
	assert.Subset(t, runs(passing), []int{30, 50}, "it appears and vanishes at once")

	entering := gated(spotClip(t, "x=-200+4*round(25*t):y=80")) // from frame 35
	for _, r := range entering[42:] {
		require.Len(t, r.Detections, 1, r.number)
	}

	const flipAt40 = "-i {} -vf hflip=enable=gte(n\\,40),vflip=enable=gte(n\\,40) "
	cut := gated(testclip.Make(t, "cut.mp4", flipAt40+testclip.X264, spotClip(t, "x=128:y=88")))
	assert.Equal(t, []int{0, 40}, runs(cut))
	assert.Equal(t, []int{1, 2}, []int{cut[39].Detections[0].Track, cut[40].Detections[0].Track})

	task.MaxAge = time.Second
	assert.Equal(t, []int{0, 25, 50, 75}, runs(gated(still)))
}

func TestThenSeesEachBoxAlone(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		task := vidinfer.Task{
			Model:      open(t, tm.Spotter(1, 160).Save(t)),
			Then:       open(t, tm.Means("colour", -1, 3, 8, 8).Save(t)),
			ThenConfig: infer.Config{Head: infer.Raw},
		}
		config := vidinfer.Config{OwnDevice: device, Batch: 5}
		config.Source.Every = 9
		for _, r := range inferAll(t, task, config, walking(t))[0] {
			colour := r.Detections[0].Then.Outputs[0]
			require.InDeltaSlice(t, []float32{0.88, 0, 0}, colour.DType.Float32s(colour.Data), 0.06)
		}
	})
}

func TestClips(t *testing.T) {
	model, clip := open(t, tm.Identity(tm.U8, -1, -1, 64, 96, 3).Save(t)), walking(t)
	config := vidinfer.Config{Batch: 2}
	config.Source.Every, config.Source.Limit = 2, 7
	frames := collect(t, config, clip).rows[0]
	for step, want := range map[int][][]int{
		0: {{0, 2, 4}, {6, 8, 10}, {12, 12, 12}},
		2: {{0, 2, 4}, {4, 6, 8}, {8, 10, 12}},
		5: {{0, 2, 4}, {10, 12, 12}},
		9: {{0, 2, 4}},
	} {
		task := vidinfer.Task{Model: model, Config: infer.Config{Head: infer.Raw, ClipLength: 3}, ClipStep: step}
		for _, results := range inferAll(t, task, config, clip, clip) {
			require.Len(t, results, len(want))
			for i, r := range results {
				assert.Equal(t, want[i], r.Frames)
				assert.Equal(t, want[i][0], r.number)
				window := slices.Concat(frames[want[i][0]/2], frames[want[i][1]/2], frames[want[i][2]/2])
				assert.Zero(t, largestDifference(window, r.Outputs[0].Data))
			}
		}
	}
}

// flaky is a user's own engine, which fails after some runs.
type flaky struct{ left atomic.Int32 }

var errFlaky = errors.New("worn out")

func (*flaky) Name() (string, string)                                       { return "flaky", "cpu" }
func (f *flaky) Load(*infer.Model, infer.LoadConfig) (infer.Session, error) { return f, nil }
func (*flaky) Requests() int                                                { return 2 }
func (*flaky) Close()                                                       {}

func (f *flaky) Run(*interop.Tensor) ([]infer.Array, error) {
	if f.left.Add(-1) < 0 {
		return nil, errFlaky
	}
	return []infer.Array{{DType: interop.F32, Shape: []int{1, 1, 6}, Data: make([]byte, 24)}}, nil
}

func TestInferLeavesNothingBehindHoweverItEnds(t *testing.T) {
	spotter, inputs := open(t, tm.Spotter(1, 160).Save(t)), vidinfer.Inputs(walking(t), walking(t))
	config := vidinfer.Config{OwnDevice: devicetest.Open(t, "auto")}
	for _, task := range []vidinfer.Task{
		{Model: spotter, Then: spotter, Gate: true},
		{Model: open(t, tm.Identity(tm.U8, 1, 4, 8, 8, 3).Save(t)), Config: infer.Config{Head: infer.Raw}, ClipStep: 1},
	} {
		for range vidinfer.Infer(t.Context(), inputs, task, config) {
			break
		}
		ctx, cancel := context.WithCancel(t.Context())
		var last error
		for _, last = range vidinfer.Infer(ctx, inputs, task, config) {
			cancel()
		}
		cancel()
		assert.ErrorIs(t, last, context.Canceled)
	}

	engine, results := new(flaky), 0
	engine.left.Store(30)
	var last error
	for _, last = range vidinfer.Infer(t.Context(), inputs, vidinfer.Task{Model: spotter, OwnEngine: engine}, config) {
		results++
	}
	assert.ErrorIs(t, last, errFlaky)
	assert.Greater(t, results, 10)
}

func TestAnUnsuitableModelFailsBeforeAnyInputIsOpened(t *testing.T) {
	unknown := tm.New(tm.F32, 1, 3, 8, 8)
	unknown.Output("y", unknown.Op("Unheard", tm.Input), tm.F32, 1, 3)
	config := vidinfer.Config{OnOpen: func(int, source.Info) { t.Error("an input was opened") }}
	identity := open(t, tm.Identity(tm.F32, 1, 3, 8, 8).Save(t))
	for want, task := range map[string]vidinfer.Task{
		`(?s)openvino cpu: .*\[1,3,8,8\].*Unheard.*onnxruntime cpu: .*Unheard`: {Model: open(t, unknown.Save(t))},
		"need boxes":                       {Model: open(t, tm.Means("logits", 1, 3, 8, 8).Save(t)), Track: true},
		"second model.s infer.Config.Head": {Model: open(t, tm.Spotter(1, 32).Save(t)), Then: identity},
		"no engine.*gpu:9999":              {Model: open(t, unknown.Save(t)), Engine: engines.Config{Device: "gpu:9999"}},
		"no model":                         {},
	} {
		var errs []error
		for _, err := range vidinfer.Infer(t.Context(), vidinfer.Inputs(walking(t)), task, config) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.Regexp(t, want, errs[0])
	}
}

// Each engine and device must find what ONNX Runtime finds on the CPU, with no pixels on the host where it is a GPU.
func TestRealModelsAgreeOnEveryEngine(t *testing.T) {
	for model, clip := range map[string]string{
		"yolox_nano":      "bottles_untagged.mp4",
		"yunet_n_dynamic": "webcam_person_fullrange.mkv",
	} {
		path := tm.Corpus(t, "models/"+model+".onnx")
		task := vidinfer.Task{Model: open(t, path), Config: infer.Config{Threshold: new(0.7)}}
		config, clip := vidinfer.Config{}, tm.Corpus(t, "clips/"+clip)
		config.Source.Frames = []int{10, 11, 12}
		task.Engine = engines.Config{Name: "onnxruntime", Device: "cpu"}
		want := inferAll(t, task, config, clip)[0]
		require.NotEmpty(t, want[2].Detections)

		for _, entry := range engines.List() {
			if !entry.Usable {
				continue
			}
			task.Engine, task.OnLoad = engines.Config{Name: entry.Name, Device: entry.Device}, func(l vidinfer.Loaded) {
				assert.True(t, entry.Device == "cpu" || l.Model.InPlace && l.Model.Batch > 1, "%v: %+v", entry, l)
			}
			var device *compute.Device
			for i, got := range inferAll(t, task, config, clip)[0] {
				device = (*compute.Device)(got.Device)
				require.Len(t, got.Detections, len(want[i].Detections), entry)
				for _, d := range want[i].Detections {
					assert.True(t, slices.ContainsFunc(got.Detections, func(e infer.Detection) bool {
						return e.Index == d.Index && e.Box.IoU(d.Box) > 0.98 && math.Abs(e.Score-d.Score) < 0.01
					}), "%v lacks %v", entry, d)
				}
			}
			if _, downloaded := device.Traffic(); entry.Device != "cpu" {
				assert.Less(t, downloaded, int64(50_000), entry)
			}
		}
	}
}
