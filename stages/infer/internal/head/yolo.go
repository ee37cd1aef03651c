package head

// This file examines a probe run for the heads yolox, yolov5 and yolov8.

import (
	"cmp"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

// ultralyticsPreprocessing follows the inference code of YOLOv5 and its successors.
var ultralyticsPreprocessing = preprocess.Preprocessing{
	Spec: convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, Pad: 114, NoAntialias: true},
}

// guessYOLO is the Guess of every member of the family, since their files look alike.
func guessYOLO(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	isDeclared := readUltralyticsMetadata(model).task != ""
	return ultralyticsPreprocessing, isDeclared || len(model.Outputs[0].Shape) == 3
}

// endToEndColumns counts the columns of a box, a score and a class.
const endToEndColumns = 6

// yoloOutput is what a model's metadata and its probe run show of its main output. The family's members differ in the
// number of anchors, in the axis that holds the anchors, and in the form of the boxes.
type yoloOutput struct {
	matrix
	// index is the output's place among the model's outputs.
	index    int
	extras   yoloExtras
	metadata ultralyticsMetadata
	// isEndToEnd is set for an export that needs no NMS. Its rows hold a box, a score, a class and the extras. The
	// fields below are then not set.
	isEndToEnd bool
	// isDeclared is set if Ultralytics' metadata accounts for every column, without an objectness.
	isDeclared bool
	// onePerCell and threePerCell say whether a usual pyramid has this number of anchors, at 1 or 3 for each cell.
	onePerCell, threePerCell bool
	// isDecoded is set if the boxes look like centres and sides in the whole picture, as pixels or as fractions.
	isDecoded bool
	// reachesRightHalf is set if some box's first number, read as pixels, lies in the picture's right half.
	reachesRightHalf bool
	// hasFractions is set if that is so when the number is read as a fraction. Exports that were made by way of
	// TensorFlow give fractions.
	hasFractions bool
}

// examineYOLO returns errMismatch if no member of the family gives outputs like the probe run's.
func examineYOLO(probe *Probe) (out yoloOutput, err error) {
	out.index = slices.IndexFunc(probe.ports(), isTable)
	if out.index < 0 || !probe.isBatchOfTables(out.index) {
		return out, errMismatch
	}
	out.matrix = probe.matrix(out.index)
	out.metadata = readUltralyticsMetadata(probe.Model)
	out.onePerCell = findPyramid(probe.Size, out.anchors, 1) != nil
	out.threePerCell = findPyramid(probe.Size, out.anchors, 3) != nil
	possible, err := possibleExtras(probe, out.metadata)
	for _, extras := range possible {
		tried := out
		tried.extras = extras
		if err = tried.examine(probe); err == nil {
			return tried, nil
		}
	}
	return out, err
}

// examine returns an error unless the output can be read with its extras.
func (o *yoloOutput) examine(probe *Probe) error {
	switch {
	case o.examineEndToEnd():
		o.isEndToEnd = true
	case o.metadata.isEndToEnd:
		return probe.advise("are not the final boxes that its metadata tells of: give %s", rawName)
	case !o.examineAnchors(probe):
		return errMismatch
	}
	if o.metadata.task == poseTask && o.extras.task != poseTask {
		return probe.advise("have key points that its metadata does not count in kpt_shape: give %s", rawName)
	}
	return nil
}

// examineEndToEnd reports whether the rows are final detections. It may find key points that no metadata tells of.
func (o *yoloOutput) examineEndToEnd() bool {
	if o.columns < endToEndColumns {
		return false
	}
	if !o.metadata.isEndToEnd && !o.looksEndToEnd() {
		return false
	}
	extras := o.extras
	if extras.task == "" {
		if guessed := guessExtras(o.matrix, endToEndColumns); guessed.task == poseTask {
			extras = guessed
		}
	}
	if o.columns != endToEndColumns+extras.count {
		return false
	}
	o.extras = extras
	return true
}

func (o *yoloOutput) looksEndToEnd() bool {
	if !o.hasScoreAndClass() {
		return false
	}
	if o.metadata.task != "" || !o.onePerCell && !o.threePerCell {
		return true
	}
	// The rows may be as many as a pyramid's cells by chance, as 300 are at 320×192. But only final boxes are ranked.
	isRanked := slices.IsSortedFunc(o.column(4), func(a, b float32) int { return cmp.Compare(b, a) })
	return isRanked && o.hasCorners()
}

// examineAnchors reports whether each anchor has a box and scores, and finds the form of the boxes.
func (o *yoloOutput) examineAnchors(probe *Probe) bool {
	declaredColumns := 4 + len(probe.Model.Labels) + o.extras.count
	isDeclared := func(columns int) bool {
		return o.metadata.task != "" && probe.Model.Labels != nil && columns == declaredColumns
	}
	mayBeYOLOv8 := probe.Asked == Auto || probe.Asked == yolov8Name
	if mayBeYOLOv8 && (isDeclared(o.anchors) || hasAnchorsLast(probe, o.matrix)) {
		o.matrix = o.transposed()
	}
	o.isDeclared = mayBeYOLOv8 && isDeclared(o.columns)
	if o.extras.task == "" {
		o.extras = guessExtras(o.matrix, 5)
	}
	if o.anchors == 0 || o.scoreColumns() < 1 || o.anchors < 5 && !o.isDeclared {
		return false
	}
	// Scores are fractions. Mask coefficients are not, which tells prototypes from other outputs of the same shape.
	for index := range o.scoreColumns() {
		if !areFractions(o.column(4 + index)) {
			return false
		}
	}
	if o.extras.task == segmentTask && o.metadata.task == "" && o.extrasAreFractions() {
		o.extras = yoloExtras{}
	}

	// Anchors lie all over the picture, so decoded centres reach its right half. A side can only be negative while it
	// is still a logarithm.
	right := slices.Max(o.column(0))
	o.reachesRightHalf = right > float32(probe.Size.X)/2
	o.hasFractions = right > 0.5 && right < 2
	hasRealSides := min(slices.Min(o.column(2)), slices.Min(o.column(3))) >= 0
	o.isDecoded = o.isDeclared || hasRealSides && (o.reachesRightHalf || o.hasFractions)
	return true
}

func (o *yoloOutput) extrasAreFractions() bool {
	for index := o.columns - o.extras.count; index < o.columns; index++ {
		if !areFractions(o.column(index)) {
			return false
		}
	}
	return true
}

// scoreColumns counts the columns between the box and the extras.
func (o *yoloOutput) scoreColumns() int { return o.columns - 4 - o.extras.count }

// mayHaveObjectness reports whether each row can be a box, an objectness and at least one class.
func (o *yoloOutput) mayHaveObjectness() bool {
	return !o.isEndToEnd && !o.isDeclared && !o.anchorsLast && o.scoreColumns() >= 2
}

// hasAnchorsLast reports whether an output is [picture, column, anchor], which only YOLOv8 and its successors give.
func hasAnchorsLast(probe *Probe, m matrix) bool {
	return findPyramid(probe.Size, m.columns, 1) != nil || probe.Asked == yolov8Name && m.columns > m.anchors
}

// explained lists the main output, the prototypes, and the pyramid's levels before decoding, which some exports add.
func (o *yoloOutput) explained(probe *Probe) (indices []int) {
	// YOLOv8's levels have 16 numbers for each side of a box.
	const distributionColumns = 4 * 16
	for index, output := range probe.Outputs {
		shape := output.Shape
		isPrototypes := o.extras.givesMasks() && index == o.extras.prototypes
		isYOLOv5Level := len(shape) == 5 && shape[4] == o.columns
		isYOLOv8Level := len(shape) == 4 && shape[1] == distributionColumns+o.scoreColumns()
		if index == o.index || isPrototypes || !o.isEndToEnd && (isYOLOv5Level || isYOLOv8Level) {
			indices = append(indices, index)
		}
	}
	return indices
}

// hasFixedRows reports whether an end-to-end export always gives the same number of rows, as Ultralytics' do.
func (o *yoloOutput) hasFixedRows(probe *Probe) bool {
	index := modelio.Find(probe.Model.Outputs, probe.Outputs[o.index].Name)
	shape := probe.Model.Outputs[index].Shape
	// A file may declare the length that one run happened to give. That risk is only worth taking to keep prototypes
	// on the device.
	isFixed := len(shape) == 3 && shape[1] > 0 && o.extras.givesMasks()
	return o.metadata.isEndToEnd || isFixed
}
