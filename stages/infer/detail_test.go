package infer_test

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// plainExport has one class. It finds the box 24,20 to 40,28 twice, and every anchor has the given extra columns.
func plainExport(extras ...float32) *tm.Graph {
	rows := table(cells, append([]float32{60, 60, 2, 2, 0}, extras...), map[int][]float32{
		5: {32, 24, 16, 8, 0.8}, 6: {32.5, 24, 16, 8, 0.7},
	})
	return detector().Constant("output0", transposedFrom(5+len(extras), rows), 5+len(extras), cells)
}

// endToEndExport has one row, after which come the given extra columns, and then padding.
func endToEndExport(box [4]float32, extras ...float32) *tm.Graph {
	row := slices.Concat(box[:], []float32{0.8, 0}, extras)
	return detector().Constant("output0", table(30, make([]float32, len(row)), map[int][]float32{0: row}), 30, len(row))
}

var corners = [4]float32{24, 20, 40, 28}

// withPrototypes adds two prototypes of 16×16 cells. With the coefficients 2 and −1, they give logits that are
// above 0 to the left of the tensor's middle.
func withPrototypes(g *tm.Graph) *tm.Graph {
	leftHalf := slices.Repeat(slices.Concat(slices.Repeat([]float32{3}, 8), make([]float32, 8)), 16)
	return g.Constant("output1", slices.Concat(leftHalf, slices.Repeat([]float32{3}, 256)), 2, 16, 16)
}

// detectInRegion returns the one detection in a region of a 300×200 picture. The region starts at 100,50, and is twice
// the tensor's size.
func detectInRegion(t *testing.T, b bench, graph *tm.Graph) infer.Detection {
	t.Helper()
	region := noise(0, 300, 200).View(image.Rect(100, 50, 228, 178))
	runner := b.load(t, graph.Save(t), infer.Config{Crops: true})
	found := results(t, runner, region, region)[1].Detections
	require.Len(t, found, 1)
	d := found[0]
	parts := infer.Parts{Keypoints: len(d.Keypoints), HasCorners: d.Corners != nil, HasMask: d.Mask != nil}
	assert.Equal(t, parts, runner.Plan().Parts)
	return d
}

func TestKeypoints(t *testing.T) {
	withScores, without := [][3]float64{{160, 94, 0.5}, {228, 50, 0.25}}, [][3]float64{{160, 94, 1}, {228, 50, 1}}
	points := []float32{30, 22, 0.5, 70, -3, 0.25}
	eachEngine(t, func(t *testing.T, b bench) {
		for name, c := range map[string]struct {
			graph *tm.Graph
			want  [][3]float64
		}{
			"plain":       {plainExport(points...).Meta("kpt_shape", "[2, 3]"), withScores},
			"no metadata": {plainExport(points...), withScores},
			"no scores":   {plainExport(30, 22, 70, -3).Meta("kpt_shape", "[2, 2]"), without},
			"end to end":  {endToEndExport(corners, points...).Meta("kpt_shape", "[2, 3]").Meta("end2end", "True"), withScores},
		} {
			d := detectInRegion(t, b, c.graph)
			assert.Equal(t, infer.Box{148, 90, 180, 106}, d.Box, name)
			assert.Equal(t, c.want, d.Keypoints, name)
		}
	})
}

func TestMasks(t *testing.T) {
	yolov5 := table(3*cells, []float32{60, 60, 2, 2, 0, 0, 2, -1}, map[int][]float32{5: {32, 24, 16, 8, 0.8, 1}})
	queryMasks := table(10*8, slices.Repeat([]float32{-1}, 8), map[int][]float32{3*8 + 2: slices.Repeat([]float32{1}, 8)})
	inBox := image.Rect(148, 90, 164, 106)
	eachEngine(t, func(t *testing.T, b bench) {
		for name, c := range map[string]struct {
			graph *tm.Graph
			want  image.Rectangle
		}{
			"plain":      {withPrototypes(plainExport(2, -1)).Meta("task", "segment"), inBox},
			"end to end": {withPrototypes(endToEndExport(corners, 2, -1)), inBox},
			"yolov5":     {withPrototypes(detector().Constant("output0", yolov5, 3*cells, 8)), inBox},
			"rf-detr": {
				detector().Constant("dets", detrBoxes, 10, 4).Constant("labels", rtDETRLogits, 10, 3).
					Constant("masks", queryMasks, 10, 8, 8),
				image.Rect(100, 82, 228, 98),
			},
		} {
			mask := detectInRegion(t, b, c.graph).Mask
			require.NotNil(t, mask, name)
			assert.Equal(t, rectangleMask(image.Pt(300, 200), c.want).RLE(), mask.RLE(), name)
		}
	})
}

func rectangleMask(size image.Point, r image.Rectangle) *infer.Mask {
	return infer.NewMask(size, &image.Alpha{Pix: slices.Repeat([]byte{255}, r.Dx()*r.Dy()), Stride: r.Dx(), Rect: r})
}

func TestRotatedBoxes(t *testing.T) {
	eachEngine(t, func(t *testing.T, b bench) {
		for name, graph := range map[string]*tm.Graph{
			"plain":       plainExport(math.Pi/2).Meta("task", "obb"),
			"no metadata": plainExport(math.Pi / 2),
			"end to end":  endToEndExport([4]float32{32, 24, 16, 8}, math.Pi/2).Meta("task", "obb"),
		} {
			d := detectInRegion(t, b, graph)
			assert.InDeltaSlice(t, []float64{156, 82, 172, 114}, d.Box[:], 0.01, name)
			assert.Equal(t, "[[172 82] [172 114] [156 114] [156 82]]", fmt.Sprintf("%.0f", d.Corners), name)
		}
	})

	// Two thin boxes that cross have the same bounds, and are two objects.
	crossed := table(cells, make([]float32, 6), map[int][]float32{
		0: {32, 32, 40, 4, 0.9, math.Pi / 4}, 1: {32, 32, 40, 4, 0.8, -math.Pi / 4},
	})
	graph := detector().Constant("y", transposedFrom(6, crossed), 6, cells).Meta("task", "obb").Meta("names", "[ship]")
	found := results(t, onCPU(t).load(t, graph.Save(t), infer.Config{}), noise(0, 64, 64))[0].Detections
	require.Len(t, found, 2)
	assert.Less(t, found[0].Corners[0][1], found[0].Corners[2][1], "a positive angle turns the right end down")
	assert.InDelta(t, 0.1045, found[0].IoU(found[1]), 1e-3)
}

func TestNaNInAKeptDetectionsDetailIsAnError(t *testing.T) {
	graph := plainExport(30, float32(math.NaN()), 0.5).Meta("kpt_shape", "[1, 3]")
	_, err := onCPU(t).load(t, graph.Save(t), infer.Config{}).Infer(noise(0, 64, 64))
	var nan *infer.NaNError
	assert.ErrorAs(t, err, &nan)
}

func TestOnlyTheKeptDetectionsDataComesToTheHost(t *testing.T) {
	eachEngine(t, func(t *testing.T, b bench) {
		if b.device.IsCPU() {
			t.Skip("the outputs are on the host already")
		}
		for name, graph := range map[string]*tm.Graph{
			"pose":             plainExport(slices.Repeat([]float32{30, 22, 0.5}, 17)...).Meta("kpt_shape", "[17, 3]"),
			"masks":            withPrototypes(plainExport(2, -1)),
			"end-to-end masks": withPrototypes(endToEndExport(corners, 2, -1)).Meta("end2end", "True"),
		} {
			runner := b.load(t, graph.Save(t), infer.Config{})
			_, before := (*compute.Device)(b.device).Traffic()
			require.Len(t, results(t, runner, noise(0, 64, 64))[0].Detections, 1)
			_, after := (*compute.Device)(b.device).Traffic()
			assert.Less(t, after-before, int64(400), name) // one prototype alone has 1,024 bytes
		}
	})
}

func TestADetectionMovesWithAllItsParts(t *testing.T) {
	d := infer.Detection{
		Box: infer.Box{1, 0, 2, 2}, Corners: [][2]float64{{1, 0}}, Landmarks: [][2]float64{{1, 1}},
		Keypoints: [][3]float64{{1.04, 2, 0.56789}}, Mask: rectangleMask(image.Pt(4, 3), image.Rect(1, 0, 2, 2)),
	}
	d.Then = &infer.Result{Detections: []infer.Detection{{Box: d.Box}}}
	before, err := json.Marshal(d)
	require.NoError(t, err)

	moved, err := json.Marshal(d.Shifted([2]float64{1, 1}))
	require.NoError(t, err)
	assert.JSONEq(t, `{"class":0,"label":"","score":0,"box":[2,1,3,3],"corners":[[2,1]],"landmarks":[[2,2]],`+
		`"keypoints":[[2,3,0.5679]],"mask":{"size":[3,4],"counts":[7,2,3]},`+
		`"then":{"detections":[{"class":0,"label":"","score":0,"box":[2,1,3,3]}]}}`, string(moved))

	after, err := json.Marshal(d)
	require.NoError(t, err)
	assert.Equal(t, string(before), string(after), "the original stays where it was")
}
