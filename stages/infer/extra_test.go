package infer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

// rawAt is the head raw, in batches of three pictures of a size.
func rawAt(width, height int, fit convert.Fit) infer.Config {
	return infer.Config{Head: infer.Raw, Batch: 3, Preprocess: func(spec *convert.Spec) {
		spec.Width, spec.Height, spec.Fit = width, height, fit
	}}
}

// given returns the values of a result's output.
func given(t *testing.T, result infer.Result, name string) []float32 {
	at := slices.IndexFunc(result.Outputs, func(a infer.Array) bool { return a.Name == name })
	require.GreaterOrEqual(t, at, 0, name)
	return values(result.Outputs[at])
}

func TestSizeInputsGetTheTensorsSize(t *testing.T) {
	// The picture is not the first input, as in PaddleDetection's exports.
	g := new(tm.Graph).Echo("im_shape", tm.F32, -1, 2).Echo(tm.Input, tm.F32, -1, 3, -1, -1)
	path := g.Echo("orig_target_sizes", tm.I64, -1, 2).Echo("scale_factor", tm.I32, -1, -1).Save(t)
	check := func(t *testing.T, b bench) {
		runner := b.load(t, path, rawAt(24, 16, convert.Stretch))
		assert.Equal(t, 3, runner.Plan().Batch)
		for _, result := range results(t, runner, noise(0, 9, 9), noise(1, 40, 9), noise(2, 9, 40), noise(3, 9, 9)) {
			assert.Equal(t, []float32{24, 16}, given(t, result, "orig_target_sizes_given"))
			assert.Equal(t, []float32{16, 24}, given(t, result, "im_shape_given"))
			assert.Equal(t, []float32{1, 1}, given(t, result, "scale_factor_given"))
		}
	}
	eachEngine(t, check)
	check(t, openBench(t, engines.Config{Name: "onnxruntime", Device: "cpu", Precision: infer.F16}))
}

func TestEachPictureHasItsOwnMask(t *testing.T) {
	wide := []float32{1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0}
	tall := []float32{1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}
	centred := []float32{0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0}
	fixed := tm.Identity(tm.F32, -1, 3, 16, 16).Echo("pixel_mask", tm.I64, -1, 4, 4).Save(t)
	open := tm.Identity(tm.F32, -1, 3, -1, -1).Echo("pixel_mask", tm.Bool, -1, -1, -1).Save(t)
	eachEngine(t, func(t *testing.T, b bench) {
		runner := b.load(t, fixed, rawAt(16, 16, convert.Pad))
		all := results(t, runner, noise(0, 32, 16), noise(1, 8, 32), noise(2, 32, 16), noise(3, 8, 32))
		for i, want := range [][]float32{wide, tall, wide, tall} {
			assert.Equal(t, want, given(t, all[i], "pixel_mask_given"), i)
		}
		all = results(t, b.load(t, open, rawAt(4, 4, convert.Letterbox)), noise(0, 32, 16))
		assert.Equal(t, centred, given(t, all[0], "pixel_mask_given"))
	})
}

func TestExtraInputsAreRebatched(t *testing.T) {
	g := tm.New(tm.F32, 1, 3, 16, 16).AddInput("orig_target_sizes", tm.I64, 1, 2)
	sizes := g.Op("Reshape", g.Op("Cast", "orig_target_sizes", tm.Int("to", tm.F32)), g.List(1, 1, 2))
	path := g.Output("y", g.Op("Mul", g.Op("Reshape", tm.Input, g.List(1, -1, 2)), sizes), tm.F32, 1, 384, 2).Save(t)
	want := rawValues(t, onCPU(t).load(t, path, raw))
	eachEngine(t, func(t *testing.T, b bench) {
		runner := bench{accelerator{b.engine, new(0)}, b.device}.load(t, path, infer.Config{Head: infer.Raw, Batch: 3})
		assert.Equal(t, 3, runner.Plan().Batch)
		assert.InDeltaSlice(t, want, rawValues(t, runner), 0.02)
	})
}

// DETR's boxes are fractions of the picture without its padding, but only if the model knows of the padding.
func TestBoxesOfAModelWithAMask(t *testing.T) {
	detr := func(readsMask bool) string {
		g := tm.New(tm.F32, -1, 3, 32, 32).AddInput("pixel_mask", tm.I64, -1, 8, 8)
		g.Constant("logits", []float32{9, -9, -9}, 1, 3)
		from := tm.Input
		if readsMask {
			from = g.Op("Cast", "pixel_mask", tm.Int("to", tm.F32))
		}
		mean := g.Op("ReduceMean", g.Op("Reshape", from, g.List(0, 1, -1)), tm.Ints("axes", 2))
		boxes := g.Op("Add", g.Op("Mul", mean, g.Floats([]float32{0})), g.Floats([]float32{0.25, 0.25, 0.5, 0.25}, 1, 4))
		return g.Output("pred_boxes", boxes, tm.F32, -1, 1, 4).
			Save(t, "config.json", `{"model_type": "detr", "id2label": {"0": "a", "1": "b"}}`)
	}
	config := infer.Config{Batch: 2, Preprocess: func(spec *convert.Spec) { spec.Fit = convert.Pad }}
	eachEngine(t, func(t *testing.T, b bench) {
		for readsMask, want := range map[bool][]float64{true: {0, 4, 32, 12}, false: {0, 8, 32, 24}} {
			runner := b.load(t, detr(readsMask), config)
			_, place := b.engine.Name()
			assert.True(t, runner.Plan().InPlace || place == "npu")
			found := results(t, runner, noise(0, 64, 32))[0].Detections
			require.Len(t, found, 1)
			assert.InDeltaSlice(t, want, found[0].Box[:], 0.1, "reads the mask: %v", readsMask)
		}
	})
}

func TestExtraInputsOfAnOpenVINOModel(t *testing.T) {
	parameter := func(id int, name, element, precision, shape, dims string) string {
		return fmt.Sprintf(`<layer id="%d" name="%s" type="Parameter" version="opset1">
			<data shape="%s" element_type="%s"/>
			<output><port id="0" precision="%s" names="other/%[1]d,%[2]s">%[6]s</port></output></layer>
			<layer id="1%[1]d" name="result%[1]d" type="Result" version="opset1">
			<input><port id="0">%[6]s</port></input></layer>`, id, name, shape, element, precision, dims)
	}
	path := filepath.Join(t.TempDir(), "model.xml")
	require.NoError(t, os.WriteFile(path, []byte(`<net name="test" version="11"><layers>`+
		parameter(1, "orig_target_sizes", "i64", "I64", "?,2", "<dim>-1</dim><dim>2</dim>")+
		parameter(2, "images", "f32", "FP32", "?,3,?,?", "<dim>-1</dim><dim>3</dim><dim>-1</dim><dim>-1</dim>")+
		`</layers><edges><edge from-layer="1" from-port="0" to-layer="11" to-port="0"/>
		<edge from-layer="2" from-port="0" to-layer="12" to-port="0"/></edges></net>`), 0o644))
	runner := openVINOOnCPU(t).load(t, path, rawAt(24, 16, convert.Stretch))
	assert.Equal(t, []float32{24, 16}, given(t, results(t, runner, noise(0, 9, 9))[0], "orig_target_sizes"))
}

func TestInputsThatCannotBeMade(t *testing.T) {
	model := func() *tm.Graph { return tm.Identity(tm.F32, 1, 3, 8, 300) }
	cpu := onCPU(t)
	for want, g := range map[string]*tm.Graph{
		"nothing to give for input_ids i64 [1,7]:":  model().Echo("input_ids", tm.I64, 1, 7),
		"nothing to give for depth f32 [1,1,8,8]:":  model().Echo("depth", tm.F32, 1, 1, 8, 8),
		"im_shape f32 [1,3] does not take two":      model().Echo("im_shape", tm.F32, 1, 3),
		"im_shape u8 [1,2] cannot hold the number":  model().Echo("im_shape", tm.U8, 1, 2),
		"target_sizes i64 [1,2] may want the width": model().Echo("target_sizes", tm.I64, 1, 2),
		"pixel_mask i64 [1,8] is not one mask":      model().Echo("pixel_mask", tm.I64, 1, 8),
		"is too large":                              model().Echo("pixel_mask", tm.I64, 1, 1<<20, 1<<20),
	} {
		_, err := cpu.try(t, g.Save(t), raw)
		assert.ErrorContains(t, err, want)
	}
}

// oneInputEngine's sessions have only the methods of [infer.Session].
type oneInputEngine struct{ infer.Engine }

func (e oneInputEngine) Load(model *infer.Model, config infer.LoadConfig) (infer.Session, error) {
	session, err := e.Engine.Load(model, config)
	return struct{ infer.Session }{session}, err
}

func TestAnEngineForOneInput(t *testing.T) {
	cpu := onCPU(t)
	own := bench{oneInputEngine{cpu.engine}, cpu.device}
	results(t, own.load(t, tm.Identity(tm.F32, 1, 3, 8, 8).Save(t), raw), noise(0, 8, 8))
	_, err := own.try(t, tm.Identity(tm.F32, 1, 3, 8, 8).Echo("im_shape", tm.F32, 1, 2).Save(t), raw)
	assert.ErrorContains(t, err, "im_shape")
	assert.ErrorContains(t, err, "infer.MultiInputSession")
}
