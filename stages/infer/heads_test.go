package infer_test

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Every detector here takes 64x64, which has 64 + 16 + 4 cells, and finds class 1 of 3 at 24,20 to 40,28 with a
// score of 0.8.
const cells = 84

func detector() *tm.Graph { return tm.New(tm.F32, -1, 3, 64, 64) }

// table has a row for each anchor: blank, but for those given.
func table(anchors int, blank []float32, rows map[int][]float32) []float32 {
	all := slices.Repeat(blank, anchors)
	for anchor, row := range rows {
		copy(all[anchor*len(blank):], row)
	}
	return all
}

func transposed(values []float32) []float32 { return transposedFrom(7, values) }

func transposedFrom(columns int, values []float32) (turned []float32) {
	for column := range columns {
		for i := column; i < len(values); i += columns {
			turned = append(turned, values[i])
		}
	}
	return turned
}

func ln(x float64) float32 { return float32(math.Log(x)) }

var (
	// Anchor 69 is column 1, row 1 at stride 16. Anchor 27 finds the same object less surely.
	yoloxRows = table(cells, make([]float32, 8), map[int][]float32{
		69: {1, 0.5, 0, ln(0.5), 0.8, 0.1, 1, 0}, 27: {1.1, 0, ln(2), 0, 0.7, 0, 1, 0},
	})
	withObjectness = map[int][]float32{
		5: {32, 24, 16, 8, 1, 0, 0.8, 0.3}, 6: {33, 24, 16, 8, 0.9, 0, 0.8, 0}, 7: {9, 9, 4, 4, 0.5, 0.5, 0, 0},
	}
	decodedBlank = []float32{60, 60, 2, 2, 0, 0, 0, 0}
	decodedRows  = table(cells, decodedBlank, withObjectness)
	v5Rows       = table(3*cells, decodedBlank, withObjectness)
	v8Rows       = table(cells, decodedBlank[:7], map[int][]float32{
		5: {32, 24, 16, 8, 0.3, 0.8, 0}, 80: {32, 25, 16, 8, 0, 0.5, 0},
	})
	v8Shares = table(cells, []float32{0.9, 0.9, 0.1, 0.1, 0, 0, 0}, map[int][]float32{
		5: {0.5, 0.375, 0.25, 0.125, 0, 0.8, 0},
	})
	endToEndRows = table(30, make([]float32, 6), map[int][]float32{0: {24, 20, 40, 28, 0.8, 1}, 1: {1, 17, 9, 30, 0.2, 2}})

	detrBoxes    = table(10, []float32{0.5, 0.5, 0.1, 0.1}, map[int][]float32{3: {0.5, 0.375, 0.25, 0.125}})
	detrLogits   = table(10, []float32{-3, -3, -3, 6}, map[int][]float32{3: {ln(0.05), ln(0.8), ln(0.05), ln(0.1)}})
	rtDETRLogits = table(10, []float32{-4, -4, -3}, map[int][]float32{3: {-2, ln(4), -1}})
	rtDETRJoined = table(10, []float32{0.5, 0.5, 0.1, 0.1, 0, 0, 0}, map[int][]float32{
		3: {0.5, 0.375, 0.25, 0.125, 0, 0.8, 0},
	})
)

func yunet() *tm.Graph {
	g := detector()
	for _, part := range []struct {
		name string
		row  []float32
	}{
		{"cls", []float32{1}},
		{"obj", []float32{0.64}},
		{"bbox", []float32{1, 0.5, 0, ln(0.5)}},
		{"kps", slices.Repeat([]float32{0.75, 0.25}, 5)},
	} {
		for _, stride := range []int{8, 16, 32} {
			count, rows := 64/stride*64/stride, map[int][]float32{}
			if stride == 16 {
				rows[5] = part.row
			}
			columns := len(part.row)
			g.Constant(fmt.Sprint(part.name, "_", stride), table(count, make([]float32, columns), rows), count, columns)
		}
	}
	return g
}

func finalBoxes(box ...float32) *tm.Graph {
	g := detector().Constant("boxes", slices.Concat(box, box), 2, 4).Constant("scores", []float32{0.8, 0.1}, 2)
	return g.Output("labels", g.Op("Cast", g.Op("Ceil", "scores"), tm.Int("to", tm.I64)), tm.I64, -1, 2)
}

func TestDetectors(t *testing.T) {
	// The picture is 256x128. It lands at the tensor's top, in its middle, or all over it.
	padded, boxed, stretched := infer.Box{96, 80, 160, 112}, infer.Box{96, 16, 160, 48}, infer.Box{96, 40, 160, 56}
	cases := map[string]struct {
		graph       *tm.Graph
		given, head infer.Head
		box         infer.Box
	}{
		"yolox":            {detector().Constant("output", yoloxRows, cells, 8), "", infer.YOLOX, padded},
		"yolox decoded":    {detector().Constant("output", decodedRows, cells, 8), infer.YOLOX, infer.YOLOX, padded},
		"yolov5":           {detector().Constant("output0", v5Rows, 3*cells, 8), "", infer.YOLOv5, boxed},
		"yolov8":           {detector().Constant("output0", transposed(v8Rows), 7, cells), "", infer.YOLOv8, boxed},
		"yolov8 in shares": {detector().Constant("output0", transposed(v8Shares), 7, cells), "", infer.YOLOv8, boxed},
		"yolov8 turned":    {detector().Constant("output0", v8Rows, cells, 7), infer.YOLOv8, infer.YOLOv8, boxed},
		"yolov8 masks": {
			detector().Constant("output0", append(transposed(v8Rows), slices.Repeat([]float32{5}, 2*cells)...), 9, cells).
				Constant("output1", make([]float32, 32), 2, 4, 4), "", infer.YOLOv8, boxed,
		},
		"end to end":        {detector().Constant("output0", endToEndRows, 30, 6), "", infer.YOLOv8, boxed},
		"yolov5 end to end": {detector().Constant("output0", endToEndRows, 30, 6), infer.YOLOv5, infer.YOLOv5, boxed},
		"yolox end to end":  {detector().Constant("output0", endToEndRows, 30, 6), infer.YOLOX, infer.YOLOX, padded},
		"detr": {
			detector().Constant("logits", detrLogits, 10, 4).Constant("pred_boxes", detrBoxes, 10, 4),
			"", infer.DETR, stretched,
		},
		"rt-detr": {
			detector().Constant("boxes", detrBoxes, 10, 4).Constant("scores", rtDETRLogits, 10, 3),
			"", infer.DETR, stretched,
		},
		"rt-detr joined": {detector().Constant("output0", rtDETRJoined, 10, 7), "", infer.DETR, stretched},
		"rt-detr after its sigmoid": {
			detector().Constant("boxes", detrBoxes, 10, 4).
				Constant("scores", table(10, make([]float32, 3), map[int][]float32{3: {0, 0.8, 0}}), 10, 3),
			"", infer.DETR, stretched,
		},
		"detr with hidden states": {
			detector().Constant("last_hidden_state", make([]float32, 20), 10, 2).
				Constant("logits", detrLogits, 10, 4).Constant("pred_boxes", detrBoxes, 10, 4),
			"", infer.DETR, stretched,
		},
		"final boxes":              {finalBoxes(24, 20, 40, 28), "", infer.Boxes, stretched},
		"final boxes in fractions": {finalBoxes(0.375, 0.3125, 0.625, 0.4375), "", infer.Boxes, stretched},
		"yunet":                    {yunet(), "", infer.YuNet, padded},
	}
	eachEngine(t, func(t *testing.T, b bench) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				runner := b.load(t, c.graph.Save(t), infer.Config{Head: c.given})
				assert.Equal(t, c.head, runner.Plan().Head)
				for _, result := range results(t, runner, noise(0, 256, 128), noise(1, 256, 128), noise(2, 256, 128)) {
					require.Len(t, result.Detections, 1)
					d := result.Detections[0]
					assert.InDeltaSlice(t, c.box[:], d.Box[:], 0.01)
					assert.InDelta(t, 0.8, d.Score, 1e-4)
					if c.head == infer.YuNet {
						assert.Equal(t, "face", d.Label)
						assert.Equal(t, slices.Repeat([][2]float64{{112, 80}}, 5), d.Landmarks)
					} else {
						assert.Equal(t, []any{1, "1"}, []any{d.Index, d.Label})
					}
				}
			})
		}
	})
}

func TestAnExportWithNMSMayGiveNoRows(t *testing.T) {
	g := tm.New(tm.F32, 1, 3, 64, 64)
	// Its one row comes out only for a picture whose first sample is white.
	corner := g.Op("Slice", g.Op("Reshape", tm.Input, g.List(-1)), g.List(0), g.List(1))
	row := g.Floats([]float32{24, 20, 40, 28, 0.8, 1}, 1, 1, 6)
	isWhite := g.Op("Greater", corner, g.Floats([]float32{0.999}))
	g.Output("y", g.Op("Compress", row, isWhite, tm.Int("axis", 1)), tm.F32, 1, -1, 6)
	white := noise(0, 64, 64)
	white.Planes[0].Memory.Bytes()[0] = 255
	found := results(t, onCPU(t).load(t, g.Save(t), infer.Config{}), noise(1, 64, 64), white)
	assert.Empty(t, found[0].Detections)
	assert.Len(t, found[1].Detections, 1)
}

func TestDetectionOptions(t *testing.T) {
	b, frame := onCPU(t), noise(0, 64, 64)
	path := detector().Constant("output0", v5Rows, 3*cells, 8).Meta("names", `{0: 'cat', 1: "dog's", 2: 'eel'}`).Save(t)
	labels := func(config infer.Config) (all []string) {
		for _, d := range results(t, b.load(t, path, config), frame)[0].Detections {
			all = append(all, d.Label)
		}
		return all
	}
	assert.Equal(t, []string{"dog's"}, labels(infer.Config{}))
	assert.Equal(t, []string{"dog's", "dog's"}, labels(infer.Config{IoU: 0.95}))
	assert.Equal(t, []string{"b", "a"}, labels(infer.Config{Threshold: new(0.2), Labels: []string{"a", "b", "c"}}))
	assert.Equal(t, []string{"cat"}, labels(infer.Config{Threshold: new(0.2), Classes: []string{"Cat", "2"}}))
	assert.NotNil(t, results(t, b.load(t, path, infer.Config{Threshold: new(0.9)}), frame)[0].Detections)

	// Boxes stay in the whole picture's pixels, and inside the region.
	region := noise(0, 200, 200).View(image.Rect(100, 50, 164, 62))
	found := results(t, b.load(t, path, infer.Config{}), region)[0].Detections
	require.Len(t, found, 1)
	assert.Equal(t, infer.Box{124, 50, 140, 52}, found[0].Box)
}

func TestClassifiers(t *testing.T) {
	scores := func(t *testing.T, b bench, path string, config infer.Config) (all []float64) {
		for _, class := range results(t, b.load(t, path, config), noise(0, 80, 60))[0].Classes {
			all = append(all, float64(class.Index), class.Score)
		}
		return all
	}
	logits := detector().Constant("logits", []float32{ln(0.1) + 5, ln(0.7) + 5, ln(0.2) + 5}, 3)
	eachEngine(t, func(t *testing.T, b bench) {
		want := []float64{1, 0.7, 2, 0.2, 0, 0.1}
		assert.InDeltaSlice(t, want, scores(t, b, logits.Save(t), infer.Config{}), 1e-4)
		probabilities := detector().Constant("y", []float32{0.1, 0.7, 0.2}, 3, 1, 1)
		assert.InDeltaSlice(t, want, scores(t, b, probabilities.Save(t), infer.Config{}), 1e-4)
	})
	b := onCPU(t)
	assert.InDeltaSlice(t, []float64{1, 0.7, 2, 0.2}, scores(t, b, logits.Save(t), infer.Config{Top: 2}), 1e-4)
	assert.InDeltaSlice(t, []float64{1, 0.7}, scores(t, b, logits.Save(t), infer.Config{Threshold: new(0.5)}), 1e-4)
	assert.InDeltaSlice(t, []float64{0, 0.1}, scores(t, b, logits.Save(t), infer.Config{Classes: []string{"0"}}), 1e-4)
	several := detector().Constant("logits", []float32{ln(9), ln(4)}, 2).
		Save(t, "config.json", `{"problem_type":"multi_label_classification"}`)
	assert.InDeltaSlice(t, []float64{0, 0.9, 1, 0.8}, scores(t, b, several, infer.Config{}), 1e-4)

	named := b.load(t, logits.Save(t, "config.json", "\ufeff"+`{"id2label":{"2":"c","0":"a","1":"b"}}`), infer.Config{})
	assert.Equal(t, "b", results(t, named, noise(0, 8, 8))[0].Classes[0].Label)
	const note = `^\[its files name no preprocessing.*classify \(crop, rgb from 0 to 1, mean .*Spec.Mean and so on\]$`
	assert.Regexp(t, note, fmt.Sprint(named.Plan().Notes))

	// The scores need not be the first output.
	among := detector().Constant("embedding", make([]float32, 9), 9).Constant("probs", []float32{0.6, 0.9}, 2)
	among.Output("classes", among.Op("ArgMax", "probs", tm.Int("axis", 1)), tm.I64, -1, 1)
	path := among.Save(t, "config.json", "// another program's")
	assert.InDeltaSlice(t, []float64{1, 0.9, 0, 0.6}, scores(t, b, path, infer.Config{}), 1e-4)
}

func TestUnsuitableModelsNameTheCauseAndTheOption(t *testing.T) {
	b, logits := onCPU(t), detector().Constant("logits", make([]float32, 3), 3)
	pose := transposed(table(cells, []float32{60, 60, 2, 2, 0, 31, 42}, nil))
	for want, c := range map[string]struct {
		graph   *tm.Graph
		config  infer.Config
		advised option.Name
	}{
		`needs 2: images f32 \[\?,3,64,64\], sizes i64 \[1,2\]`: {
			graph: detector().AddInput("sizes", tm.I64, 1, 2).Constant("y", []float32{1}, 1),
		},
		`images i64 \[1,128\] is not a batch of pictures`: {graph: tm.Identity(tm.I64, 1, 128)},
		`\[1,6,8,8\] has no axis of 1 or 3 channels`:      {graph: tm.Identity(tm.F32, 1, 6, 8, 8)},
		`pixels f32 \[1,3,8,8\], which fit no .* infer.Config.Head = raw`: {
			graph: tm.Identity(tm.F32, 1, 3, 8, 8), advised: option.Head,
		},
		`give the second model's infer.Config.Head = raw`: {
			tm.Identity(tm.F32, 1, 3, 8, 8), infer.Config{Crops: true}, option.Head.OfSecondModel(),
		},
		`may be nchw or ncthw: give convert.Spec.Layout`: {
			graph: tm.Identity(tm.F32, 1, 3, 3, 8, 8), advised: option.Layout,
		},
		`any length: give infer.Config.ClipLength`: {
			graph: tm.Identity(tm.F32, 1, 3, -1, 8, 8), advised: option.ClipLength,
		},
		`any size: give convert.Spec.Width and Height`: {
			tm.Identity(tm.F32, 1, 3, -1, -1), infer.Config{Head: infer.Raw}, option.Size,
		},
		`\[1,3\], .* an embedding: give infer.Config.Head = classify or raw`: {
			graph: detector().Constant("features", []float32{1, -2, 3}, 3), advised: option.Head,
		},
		`\[1,84,8\], .* infer.Config.Head = yolox, yolov5 or yolov8`: {
			graph: detector().Constant("y", table(cells, decodedBlank, nil), cells, 8), advised: option.Head,
		},
		`\[1,3\], which are not those of the head yolox`: {graph: logits, config: infer.Config{Head: infer.YOLOX}},
		`\[1,7,84\], which fit no known head`: {
			graph: detector().Constant("pose", pose, 7, cells), advised: option.Head,
		},
		`\[1,84,8\], which are not those of the head yolov8`: {
			graph: detector().Constant("y", yoloxRows, cells, 8), config: infer.Config{Head: infer.YOLOv8},
		},
		`age_pred f32 \[1,1\], which may be`: {
			graph: detector().Constant("age_pred", []float32{35}, 1), advised: option.Head,
		},
		`3 classes, and 2 labels`:                {graph: logits, config: infer.Config{Labels: []string{"a", "b"}}},
		`no class "person".*infer.Config.Labels`: {logits, infer.Config{Classes: []string{"person"}}, option.Labels},
		`no output "x" among logits`:             {graph: logits, config: infer.Config{Outputs: []string{"x"}}},
		`single pictures, not clips`:             {graph: logits, config: infer.Config{ClipLength: 4}},
		`the options make f32 \[\?,3,32,48\]`: {
			graph: logits, config: infer.Config{Preprocess: func(s *convert.Spec) { s.Width, s.Height = 48, 32 }},
		},
	} {
		path := c.graph.Save(t)
		_, err := b.try(t, path, c.config)
		require.ErrorContains(t, err, path, want)
		assert.Regexp(t, want, err.Error())
		assert.Equal(t, c.advised, advisedBy(err), want)
	}
}

func advisedBy(err error) option.Name {
	if advice, ok := errors.AsType[*option.Error](err); ok {
		return advice.Option
	}
	return ""
}

func TestNaNLeavesAResultEmptyAndAdvisesThePrecision(t *testing.T) {
	// Each logit is the square root of a channel's mean less 0.1, which is NaN for a black picture.
	g := detector()
	means := g.Op("Flatten", g.Op("GlobalAveragePool", tm.Input))
	g.Output("logits", g.Op("Sqrt", g.Op("Sub", means, g.Floats([]float32{0.1}))), tm.F32, -1, 3)
	unnormalised := func(s *convert.Spec) { s.Mean, s.Std = nil, nil }
	black := noise(1, 64, 64)
	black.Number = 7
	clear(black.Planes[0].Memory.Bytes())

	found, err := onCPU(t).load(t, g.Save(t), infer.Config{Preprocess: unnormalised}).Infer(noise(0, 64, 64), black)
	var nan *infer.NaNError
	require.ErrorAs(t, err, &nan)
	assert.Equal(t, []int{1}, nan.Results)
	assert.Equal(t, []int{7}, nan.Frames)
	assert.ErrorContains(t, err, "give engines.Config.Precision = f32")
	assert.Equal(t, option.Precision, advisedBy(err))
	assert.Len(t, found[0].Classes, 3)
	assert.Zero(t, found[1])
}
