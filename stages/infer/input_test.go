package infer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func TestTheModelGetsItsOwnSizeTypeAndLayout(t *testing.T) {
	// Each case says where sample (t, c, y, x) of a 12x8 picture, or a clip of two, lies in its row.
	nchw := func(t, c, y, x int) int { return ((t*3+c)*8+y)*12 + x }
	ncthw := func(t, c, y, x int) int { return ((c*2+t)*8+y)*12 + x }
	nhwc := func(t, c, y, x int) int { return ((t*8+y)*12+x)*3 + c }
	cases := map[string]struct {
		graph  *tm.Graph
		dtype  interop.DType
		frames int
		at     func(t, c, y, x int) int
	}{
		"nchw":        {tm.Identity(tm.F32, 1, 3, 8, 12), interop.F32, 1, nchw},
		"fixed batch": {tm.Identity(tm.F16, 4, 3, 8, 12), interop.F16, 1, nchw},
		"nhwc":        {tm.Identity(tm.U8, -1, 8, 12, 3), interop.U8, 1, nhwc},
		"ntchw":       {tm.Identity(tm.F32, -1, 2, 3, 8, 12), interop.F32, 2, nchw},
		"ncthw":       {tm.Identity(tm.F32, -1, 3, 2, 8, 12), interop.F32, 2, ncthw},
		"nthwc":       {tm.Identity(tm.F32, 1, 2, 8, 12, 3), interop.F32, 2, nhwc},
	}
	var frames []*interop.Frame
	for seed := range byte(10) {
		frames = append(frames, noise(seed, 12, 8))
	}
	eachEngine(t, func(t *testing.T, b bench) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				engine, device := b.engine.Name()
				if engine == "openvino" && c.dtype == interop.F16 && strings.Contains(b.device.Model(), "NVIDIA") {
					t.Skip("NVIDIA's OpenCL has no f16 arithmetic, which OpenVINO needs on ", device)
				}
				runner := b.load(t, c.graph.Save(t), infer.Config{Head: infer.Raw, Batch: 3})
				for row, result := range results(t, runner, frames...) {
					require.Len(t, result.Outputs, 1)
					output, want := result.Outputs[0], make([]float32, c.frames*3*8*12)
					for i := range want {
						frame, sample := i/(3*8*12), i%(3*8*12)
						level := float32(frames[row*c.frames+frame].Planes[0].Memory.Bytes()[sample])
						if c.dtype != interop.U8 {
							level /= 255
						}
						want[c.at(frame, sample%3, sample/36, sample/3%12)] = level
					}
					assert.Equal(t, []any{"pixels", c.dtype}, []any{output.Name, output.DType})
					require.InDeltaSlice(t, want, values(output), 1e-3)
				}
			})
		}
	})
}

func TestPreprocessorConfigs(t *testing.T) {
	b, half := onCPU(t), []float64{0.5}
	for config, want := range map[string]convert.Spec{
		`{"crop_pct":0.875,"size":224,"resample":3,"image_mean":[0.5],"image_std":0.5}`: {
			Width: 224, Height: 224, Fit: convert.Crop, CropFraction: 0.875, Filter: convert.Bicubic, Mean: half, Std: half,
		},
		`{"crop_pct":0.875,"size":{"shortest_edge":384}}`:                             {Width: 384, Height: 384},
		`{"size":{"height":32,"width":48},"do_normalize":false,"image_mean":[1,1,1]}`: {Width: 48, Height: 32},
		`{"size":{"shortest_edge":64},"do_center_crop":true,"crop_size":{"height":48,"width":48}}`: {
			Width: 48, Height: 48, Fit: convert.Crop, CropFraction: 0.75,
		},
		`{"size":32,"do_rescale":false,"do_flip_channel_order":true,"crop_size":null,"image_std":null}`: {
			Width: 32, Height: 32, Scale: []float64{255}, Channels: convert.BGR,
		},
	} {
		if want.Scale == nil {
			want.Scale = []float64{1}
		}
		runner := b.load(t, tm.Means("y", 1, 3, -1, -1).Save(t, "preprocessor_config.json", config), raw)
		assert.Equal(t, want.Resolve(nil), roughSpec(runner), config)
	}

	timm := `{"pretrained_cfg":{"input_size":[3,40,40],"interpolation":"bicubic",` +
		`"crop_pct":0.95,"mean":[0.5],"std":[0.5]}}`
	path := tm.Means("logits", 1, 3, -1, -1).Save(t, "config.json", timm)
	runner := b.load(t, path, infer.Config{Preprocess: func(s *convert.Spec) { s.Pad = 7 }})
	want := convert.Spec{
		Width: 40, Height: 40, Fit: convert.Crop, CropFraction: 0.95, Filter: convert.Bicubic, Mean: half, Std: half, Pad: 7,
	}
	assert.Equal(t, want.Resolve(nil), roughSpec(runner))
}

// roughSpec leaves out the makers' own rounding, which package preprocess tests.
func roughSpec(runner *infer.Runner) convert.Spec {
	spec := runner.Plan().Spec
	spec.Placer = nil
	return spec
}

// The sizes are those that transformers' DETR processor gives.
func TestSizeFollowsEachPicture(t *testing.T) {
	path := tm.Identity(tm.U8, -1, 3, -1, -1).
		Save(t, "preprocessor_config.json", `{"size":{"shortest_edge":800,"longest_edge":1333}}`)
	eachEngine(t, func(t *testing.T, b bench) {
		var shapes [][]int
		runner := b.load(t, path, infer.Config{Head: infer.Raw, Batch: 2})
		for _, result := range results(t, runner, noise(0, 64, 48), noise(0, 192, 108), noise(0, 30, 40)) {
			shapes = append(shapes, result.Outputs[0].Shape)
		}
		assert.Equal(t, [][]int{{3, 800, 1066}, {3, 750, 1333}, {3, 1066, 800}}, shapes)
	})
}

func TestAnOutputMayBeOneNumber(t *testing.T) {
	g := tm.New(tm.F32, 1, 3, 8, 12)
	path := g.Output("brightest", g.Op("ReduceMax", tm.Input, tm.Int("keepdims", 0)), tm.F32).Save(t)
	eachEngine(t, func(t *testing.T, b bench) {
		frames := []*interop.Frame{noise(0, 12, 8), noise(1, 12, 8), noise(2, 12, 8)}
		for i, frame := range frames {
			for at, level := range frame.Planes[0].Memory.Bytes() {
				frame.Planes[0].Memory.Bytes()[at] = min(level, 51*byte(i+1))
			}
		}
		for i, result := range results(t, b.load(t, path, infer.Config{Head: infer.Raw}), frames...) {
			assert.InDeltaSlice(t, []float32{0.2 * float32(i+1)}, values(result.Outputs[0]), 1e-3)
		}
	})
}
