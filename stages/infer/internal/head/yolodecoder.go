package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// yoloDecoder decodes the outputs of the heads yolox, yolov5 and yolov8, unless their boxes are relative to cells.
type yoloDecoder struct {
	// output is the index among the model's outputs.
	output, columns, classes               int
	extras                                 yoloExtras
	isEndToEnd, anchorsLast, hasObjectness bool
	// hasFractions and hasPixels say what the coordinates count. If neither is set, each box must tell.
	hasFractions, hasPixels bool
}

// adopt makes the decoder fit an output, and returns the model's traits.
func (h *yoloDecoder) adopt(probe *Probe, out yoloOutput, hasObjectness bool) Traits {
	*h = yoloDecoder{
		output: out.index, columns: out.columns, extras: out.extras,
		isEndToEnd: out.isEndToEnd, anchorsLast: out.anchorsLast, hasObjectness: hasObjectness && !out.isEndToEnd,
		hasFractions: out.hasFractions,
		hasPixels:    out.reachesRightHalf || out.metadata.task != "" || out.extras.count > 0,
	}
	if !out.isEndToEnd {
		h.classes = out.scoreColumns()
	}
	if h.hasObjectness {
		h.classes--
	}
	traits := Traits{
		Preprocessing: ultralyticsPreprocessing, Explained: out.explained(probe), Classes: h.classes,
		ReadsDevice: !out.isEndToEnd || out.hasFixedRows(probe),
	}
	switch out.extras.task {
	case rotatedTask:
		traits.Parts.HasCorners = true
	case poseTask:
		traits.Parts.Keypoints = out.extras.count / out.extras.dimensions
	case segmentTask:
		traits.Parts.HasMask = out.extras.givesMasks()
	}
	if out.isEndToEnd {
		traits.HighestClass = highestClass(out.column(5), out.column(4))
	}
	return traits
}

func (h *yoloDecoder) Decode(batch Batch, options Options) ([]Result, error) {
	port := batch.Ports[h.output]
	if !isTable(port) {
		return nil, errMismatch
	}
	rows, anchors, columns := scan.Table(batch.Ports, h.output), port.Shape[1], port.Shape[2]
	if h.anchorsLast {
		rows, anchors, columns = rows.Transposed(), columns, anchors
	}
	if columns != h.columns {
		return nil, errMismatch
	}

	layer := scan.Layer{Box: rows, Scores: rows.FromColumn(4), Anchors: int32(anchors), Classes: int32(h.classes)}
	decoder := boxDecoder(fromCentre)
	switch {
	case h.isEndToEnd:
		layer.Activation = scan.Labelled
		decoder = fromCorners
	case h.hasObjectness:
		layer = objectnessLayer(rows, anchors, h.classes)
	}

	l := layout{needsNMS: !h.isEndToEnd}
	extras := rows.FromColumn(columns - h.extras.count)
	switch h.extras.task {
	case rotatedTask:
		layer.Extra, layer.Extras = extras, 1
		decoder = fromRotated
		l.isRotated = true
	case poseTask:
		points := h.extras.count / h.extras.dimensions
		l.detail = keypoints{values: extras, count: points, dimensions: h.extras.dimensions, areFractions: h.hasFractions}
	case segmentTask:
		if !h.extras.givesMasks() {
			break
		}
		shape := batch.Ports[h.extras.prototypes].Shape
		if len(shape) != 4 || shape[1] != h.extras.count || modelio.Elements(shape) == 0 {
			return nil, errMismatch
		}
		l.detail = prototypeMasks(extras, batch.Ports, h.extras.prototypes)
	}

	switch {
	case h.hasFractions:
		decoder = normalised(batch.Size, decoder)
	case !h.hasPixels:
		decoder = maybeNormalised(batch.Size, decoder)
	}
	l.add(layer, decoder)
	return l.detect(batch, options)
}

func objectnessLayer(rows scan.View, anchors, classes int) scan.Layer {
	return scan.Layer{
		Box: rows, Objectness: rows.FromColumn(4), Scores: rows.FromColumn(5),
		HasObjectness: 1, Anchors: int32(anchors), Classes: int32(classes),
	}
}
