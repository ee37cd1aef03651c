package infer_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// scoresOf returns the label and the score of each detection in a picture of noise.
func scoresOf(t *testing.T, runner *infer.Runner) (all []string) {
	t.Helper()
	for _, d := range results(t, runner, noise(0, 64, 64))[0].Detections {
		all = append(all, fmt.Sprintf("%s %.2f", d.Label, d.Score))
	}
	return all
}

func TestFinalBoxesThatAreAsManyAsAPyramidsCells(t *testing.T) {
	rows := table(300, make([]float32, 6), map[int][]float32{0: {50, 25, 150, 125, 0.9, 0}, 1: {99, 50, 180, 150, 0.8, 2}})
	model := func() *tm.Graph { return tm.New(tm.F32, 1, 3, 192, 320).Constant("output0", rows, 300, 6) }
	b := onCPU(t)
	for name, graph := range map[string]*tm.Graph{
		"no metadata": model(),
		"a task":      model().Meta("task", "detect"),
		"end to end":  model().Meta("task", "detect").Meta("end2end", "True"),
		"with NMS":    model().Meta("task", "detect").Meta("end2end", "False").Meta("args", "{'nms': True, 'opset': None}"),
	} {
		runner := b.load(t, graph.Save(t), infer.Config{})
		assert.Equal(t, infer.YOLOv8, runner.Plan().Head, name)
		assert.Equal(t, []string{"0 0.90", "2 0.80"}, scoresOf(t, runner), name)
	}
}

func TestMetadataTellsThatRowsHaveNoObjectness(t *testing.T) {
	graph := detector().Constant("output0", v8Rows, cells, 7).Meta("task", "detect").Meta("names", "[a, b, c]")
	assert.Equal(t, []string{"b 0.80"}, scoresOf(t, onCPU(t).load(t, graph.Save(t), infer.Config{})))
}

func TestSigmoidDETRsTakeTheBestPairsOfQueryAndClass(t *testing.T) {
	logits := []float32{-8, ln(4), ln(1.5), ln(9), -8, 0}
	graph := detector().Constant("logits", logits, 2, 3).Constant("pred_boxes", slices.Repeat([]float32{0.3}, 8), 2, 4)
	const names = `"id2label":{"0":"person","1":"car","2":"truck"}}`
	rtDETR := graph.Save(t, "config.json", `{"model_type":"rt_detr",`+names)
	deformable := graph.Save(t, "config.json", `{"model_type":"deformable_detr",`+names)
	eachEngine(t, func(t *testing.T, b bench) {
		assert.Equal(t, []string{"person 0.90", "car 0.80"}, scoresOf(t, b.load(t, rtDETR, infer.Config{})))
		runner := b.load(t, deformable, infer.Config{Classes: []string{"truck"}})
		assert.Equal(t, []string{"truck 0.60", "truck 0.50"}, scoresOf(t, runner))
		assert.NotNil(t, runner.Plan().Spec.Mean)
	})
}

func TestRFDETR(t *testing.T) {
	model := func() *tm.Graph {
		logits := table(4, []float32{-8, -8, -8}, map[int][]float32{0: {-8, ln(4), -8}, 1: {-2, -9, 0}})
		return detector().Constant("dets", slices.Repeat([]float32{0.3}, 16), 4, 4).Constant("labels", logits, 4, 3)
	}
	const key = "rfdetr_inference"
	b := onCPU(t)
	for name, c := range map[string]struct {
		path   string
		labels []string
		want   []string
	}{
		"metadata": {
			path: model().Meta(key, `{"class_names":["helmet","vest"],"class_id_to_name":{}}`).Save(t),
			want: []string{"vest 0.80"},
		},
		"numbered from 1, as COCO is": {
			path: model().Meta(key, `{"class_names":["a","b"],"class_id_to_name":{"1":"a","2":"b"}}`).Save(t),
			want: []string{"a 0.80", "b 0.50"},
		},
		"config":   {path: model().Save(t, "config.json", `{"id2label":{"0":"a","1":"b"}}`), want: []string{"b 0.80"}},
		"labels":   {model().Save(t), []string{"a", "b"}, []string{"b 0.80"}},
		"no names": {path: model().Save(t), want: []string{"1 0.80", "2 0.50"}},
	} {
		runner := b.load(t, c.path, infer.Config{Labels: c.labels})
		assert.Equal(t, c.want, scoresOf(t, runner), name)
		assert.True(t, runner.Plan().Spec.NoAntialias, name)
		assert.Equal(t, []float64{0.485, 0.456, 0.406}, runner.Plan().Spec.Mean, name)
	}
	_, err := b.try(t, model().Meta(key, `{"class_id_to_name":{"3":"a"}}`).Save(t), infer.Config{})
	assert.ErrorContains(t, err, "names a class 3, and it has 3 logits")
}

func TestAnUnexplainedOutputIsAnError(t *testing.T) {
	yolov8 := func() *tm.Graph { return detector().Constant("output0", transposed(v8Rows), 7, cells) }
	classifier := func() *tm.Graph { return detector().Constant("logits", []float32{0, ln(4)}, 2) }
	b := onCPU(t)
	for name, graph := range map[string]*tm.Graph{
		"yolov8":               yolov8().Constant("more", make([]float32, 3), 3),
		"yolov8 with a map":    yolov8().Constant("more", make([]float32, 16), 1, 4, 4),
		"yolov8 with its task": yolov8().Meta("task", "detect").Constant("more", make([]float32, 32), 2, 4, 4),
		"yolox":                detector().Constant("output", yoloxRows, cells, 8).Constant("more", make([]float32, 3), 3),
		"detr": detector().Constant("logits", detrLogits, 10, 4).Constant("pred_boxes", detrBoxes, 10, 4).
			Constant("more", make([]float32, 30), 10, 3),
		"boxes":      finalBoxes(1, 2, 3, 4).Constant("more", make([]float32, 2), 2),
		"yunet":      yunet().Constant("more", make([]float32, 3), 3),
		"classifier": classifier().Constant("more", []float32{7, 3}, 2),
	} {
		_, err := b.try(t, graph.Save(t), infer.Config{})
		assert.ErrorContains(t, err, "except for more f32", name)
		assert.Equal(t, option.Head, advisedBy(err), name)
	}

	path := detector().Constant("more", make([]float32, 3), 3).Constant("y", transposed(v8Rows), 7, cells).Save(t)
	_, err := b.try(t, path, infer.Config{})
	require.ErrorContains(t, err, "infer.Config.Head = yolov8 and infer.Config.Outputs = y")
	runner := b.load(t, path, infer.Config{Head: infer.YOLOv8, Outputs: []string{"y"}})
	assert.Equal(t, []string{"1 0.80"}, scoresOf(t, runner))

	for name, graph := range map[string]*tm.Graph{
		"probabilities too": classifier().Constant("y", []float32{0.2, 0.8}, 2),
		"a long vector":     classifier().Constant("473", slices.Repeat([]float32{2}, 256), 256),
		"raw levels": detector().Constant("output", v5Rows, 3*cells, 8).
			Constant("350", make([]float32, 3*2*2*8), 3, 2, 2, 8),
	} {
		_, err := b.try(t, graph.Save(t), infer.Config{})
		assert.NoError(t, err, name)
	}
}

func TestOutputsThatContradictTheMetadataAreAnError(t *testing.T) {
	b := onCPU(t)
	for want, entry := range map[string][2]string{
		"lack the prototypes":          {"task", "segment"},
		"does not count in kpt_shape":  {"task", "pose"},
		"are not the final boxes":      {"end2end", "True"},
		"not x, y and perhaps a score": {"kpt_shape", "[1, 4]"},
		"fit no known head":            {"kpt_shape", "[17, 3]"},
	} {
		path := detector().Constant("output0", transposed(v8Rows), 7, cells).Meta(entry[0], entry[1]).Save(t)
		_, err := b.try(t, path, infer.Config{})
		assert.ErrorContains(t, err, want)
	}
}
