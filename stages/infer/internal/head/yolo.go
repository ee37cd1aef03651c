package head

// This file holds what the heads yolox, yolov5 and yolov8 share.

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// ultralyticsPreprocessing follows the inference code of YOLOv5 and its successors.
var ultralyticsPreprocessing = preprocess.Preprocessing{
	Spec: convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, Pad: 114, NoAntialias: true},
}

// guessYOLO is the Guess of every member of the family, since their files look alike.
func guessYOLO(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return ultralyticsPreprocessing, len(model.Outputs[0].Shape) == 3
}

// yoloOutput is what a probe run shows of a model's first output. The family's members differ in the number of
// anchors, in the axis that holds the anchors, and in the form of the boxes.
type yoloOutput struct {
	matrix
	// extraColumns counts the last columns, which hold mask coefficients or key points and are not read.
	extraColumns int
	// isEndToEnd is set for an export that needs no NMS. Its rows hold corners, a score and a class. The fields below
	// are then not set.
	isEndToEnd bool
	// onePerCell and threePerCell say whether a usual pyramid has this number of anchors, at 1 or 3 for each cell.
	onePerCell, threePerCell bool
	// isDecoded is set if the boxes look like centres and sides in the whole picture, as pixels or as fractions.
	isDecoded bool
	// reachesRightHalf is set if some box's first number, read as pixels, lies in the picture's right half.
	reachesRightHalf bool
}

// examineYOLO returns errMismatch if no member of the family gives outputs like the probe run's.
func examineYOLO(probe *Probe) (yoloOutput, error) {
	first := probe.Outputs[0].Port()
	if !isTable(first) {
		return yoloOutput{}, errMismatch
	}
	// A box and a score take five columns. Only an end-to-end export, with six columns, may have fewer than five rows.
	if min(first.Shape[1], first.Shape[2]) < 5 && first.Shape[2] != 6 {
		return yoloOutput{}, errMismatch
	}
	if probe.Model.Metadata["task"] == "obb" {
		return yoloOutput{}, probe.advise("are rotated boxes, and those need %s", rawName)
	}

	out := yoloOutput{matrix: probe.matrix(0), extraColumns: countExtraColumns(probe)}
	out.onePerCell = findPyramid(probe.Size, out.anchors, 1) != nil
	out.threePerCell = findPyramid(probe.Size, out.anchors, 3) != nil
	if !out.onePerCell && !out.threePerCell && out.columns == 6+out.extraColumns && out.hasScoreAndClass() {
		out.isEndToEnd = true
		return out, nil
	}
	if hasAnchorsLast(probe, out.matrix) {
		out.matrix = out.transposed()
	}
	if out.anchors == 0 || out.scoreColumns() < 1 {
		return yoloOutput{}, errMismatch
	}
	for index := range out.scoreColumns() {
		if !areFractions(out.column(4 + index)) {
			return yoloOutput{}, errMismatch
		}
	}

	// Anchors lie all over the picture, so decoded centres reach its right half. A side can only be negative while it
	// is still a logarithm.
	right := slices.Max(out.column(0))
	out.reachesRightHalf = right > float32(probe.Size.X)/2
	reachesRightHalfAsFraction := right > 0.5 && right < 2
	hasRealSides := min(slices.Min(out.column(2)), slices.Min(out.column(3))) >= 0
	out.isDecoded = hasRealSides && (out.reachesRightHalf || reachesRightHalfAsFraction)
	return out, nil
}

// scoreColumns counts the columns between the box and the extra columns.
func (o yoloOutput) scoreColumns() int { return o.columns - 4 - o.extraColumns }

// mayHaveObjectness reports whether each row can be a box, an objectness and at least one class.
func (o yoloOutput) mayHaveObjectness() bool {
	return !o.isEndToEnd && !o.anchorsLast && o.scoreColumns() >= 2
}

// hasAnchorsLast reports whether an output is [picture, column, anchor], which only YOLOv8 and its successors give.
func hasAnchorsLast(probe *Probe, m matrix) bool {
	lastAxisIsPyramid := findPyramid(probe.Size, m.columns, 1) != nil
	switch probe.Asked {
	case Auto:
		return lastAxisIsPyramid
	case yolov8Name:
		return lastAxisIsPyramid || m.columns > m.anchors
	}
	return false
}

func countExtraColumns(probe *Probe) int {
	var keyPoints []int // their number, and the values for each
	if yaml.Unmarshal([]byte(probe.Model.Metadata["kpt_shape"]), &keyPoints) == nil && len(keyPoints) == 2 {
		return max(keyPoints[0]*keyPoints[1], 0)
	}
	hasMaskPrototypes := len(probe.Outputs) == 2 && len(probe.Outputs[1].Shape) == 4
	if hasMaskPrototypes {
		return probe.Outputs[1].Shape[1]
	}
	return 0
}

// detectEndToEnd decodes rows of corners, a score and a class. The number of rows may vary from run to run, so these
// outputs always come to the host.
func detectEndToEnd(batch Batch, options Options) ([]Result, error) {
	rows := scan.Table(batch.Ports, 0)
	var l layout
	l.add(scan.Layer{
		Box: rows, Scores: rows.FromColumn(4), Anchors: int32(batch.Ports[0].Shape[1]), Activation: scan.Labelled,
	}, maybeNormalised(batch.Size, fromCorners))
	return l.detect(batch, options)
}

// detectWithObjectness decodes rows of a centre and sides, an objectness, and a score for each class.
func detectWithObjectness(batch Batch, options Options, classes int) ([]Result, error) {
	layer := objectnessLayer(scan.Table(batch.Ports, 0), batch.Ports[0].Shape[1], classes)
	l := layout{needsNMS: true}
	l.add(layer, maybeNormalised(batch.Size, fromCentre))
	return l.detect(batch, options)
}

func objectnessLayer(rows scan.View, anchors, classes int) scan.Layer {
	return scan.Layer{
		Box: rows, Objectness: rows.FromColumn(4), Scores: rows.FromColumn(5),
		HasObjectness: 1, Anchors: int32(anchors), Classes: int32(classes),
	}
}
