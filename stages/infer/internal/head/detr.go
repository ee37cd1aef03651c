package head

import (
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const detrName = "detr"

// These follow each family's own inference code.
var (
	detrPreprocessing = preprocess.Preprocessing{
		Spec:         convert.Spec{Mean: preprocess.ImageNet().Mean, Std: preprocess.ImageNet().Std},
		ShortestEdge: 800,
		LongestEdge:  1333,
	}
	rtDETRPreprocessing = preprocess.Preprocessing{Spec: convert.Spec{Width: 640, Height: 640}}
)

// detr reads DETR and its successors, such as RT-DETR, RF-DETR and D-FINE. Each query has a box, in fractions of the
// picture, and a number for each class. These models need no NMS.
type detr struct {
	// boxes and scores are indices of outputs. In Ultralytics' RT-DETR they are the same output, whose scores start at
	// firstScoreColumn.
	boxes, scores    int
	firstScoreColumn int
	classes          int
	activation       scan.Activation
}

func (*detr) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	if _, _, found := findDETROutputs(model.Outputs); found {
		return detrPreprocessing, true
	}
	// Only Ultralytics' RT-DETR has other outputs, and its files look like a YOLO's.
	return ultralyticsPreprocessing, false
}

// findDETROutputs returns the indices of the outputs that hold the queries' boxes and logits.
func findDETROutputs(outputs []modelio.Port) (boxes, logits int, found bool) {
	boxes = modelio.Find(outputs, "pred_boxes")
	logits = max(modelio.Find(outputs, "logits"), modelio.Find(outputs, "pred_logits"))
	areTwoTables := len(outputs) == 2 && isTable(outputs[0]) && isTable(outputs[1])
	if (boxes < 0 || logits < 0) && areTwoTables {
		boxes = findBoxes(outputs)
		logits = 1 - boxes
	}
	if boxes < 0 || logits < 0 {
		return 0, 0, false
	}
	return boxes, logits, isTable(outputs[boxes]) && isTable(outputs[logits]) && outputs[logits].Shape[1] != 0
}

// findBoxes returns the index of the table that holds boxes, going by its name or else by its shape, or −1.
func findBoxes(tables []modelio.Port) int {
	for index, port := range tables {
		if strings.Contains(port.Name, "box") || port.Name == "dets" {
			return index
		}
	}
	return slices.IndexFunc(tables, func(port modelio.Port) bool { return port.Shape[2] == 4 })
}

func (h *detr) Recognise(probe *Probe) (Traits, error) {
	boxes, logits, found := findDETROutputs(probe.ports())
	if !found {
		return h.recogniseOneOutput(probe)
	}
	shape := probe.Outputs[logits].Shape
	shapesAgree := shape[0] == probe.Rows && slices.Equal(probe.Outputs[boxes].Shape, []int{probe.Rows, shape[1], 4})
	if !shapesAgree || !areFractions(probe.matrix(boxes).column(2)) {
		return Traits{}, errMismatch
	}

	*h = detr{boxes: boxes, scores: logits, classes: shape[2], activation: scan.Sigmoid}
	background := hasBackground(probe.Model, probe.matrix(logits))
	if background {
		h.classes--
		h.activation = scan.Softmax
	}
	preprocessing := rtDETRPreprocessing
	isRFDETR := probe.Outputs[boxes].Name == "dets"
	if background || isRFDETR {
		preprocessing = detrPreprocessing
	}
	return Traits{Preprocessing: preprocessing, Classes: h.classes, HasBackground: background, ReadsDevice: true}, nil
}

// hasBackground tells DETR's softmax, whose last class means "no object", from the sigmoids of its successors.
func hasBackground(model *modelfile.Model, logits matrix) bool {
	switch len(model.Labels) {
	case logits.columns - 1:
		return logits.columns > 1
	case logits.columns:
		return model.ModelType == "detr" || model.ModelType == "yolos"
	}
	// The probe run's picture holds no object. With a softmax, nearly every query then gives the last class the highest
	// logit. With sigmoids, every class gets a low logit.
	emptyQueries := 0
	for query := range slices.Chunk(logits.values, logits.columns) {
		last := query[logits.columns-1]
		if last > 0 && last == slices.Max(query) {
			emptyQueries++
		}
	}
	return logits.columns > 1 && 2*emptyQueries > logits.anchors
}

// recogniseOneOutput recognises Ultralytics' RT-DETR, which has its boxes and its scores in one output.
func (h *detr) recogniseOneOutput(probe *Probe) (Traits, error) {
	const maxQueries = 1000
	first := probe.Outputs[0]
	if !isTable(first.Port()) || first.Shape[2] < 5 {
		return Traits{}, errMismatch
	}
	queries := probe.matrix(0)
	if !areFractions(queries.column(2)) || !areFractions(queries.column(4)) {
		return Traits{}, errMismatch
	}
	isEndToEnd := queries.columns == 6 && queries.hasScoreAndClass()
	if probe.Asked == Auto && !metadataNamesRTDETR(probe.Model) {
		// The output could be any table of fractions, or the empty rows of a YOLO export with NMS inside.
		hasShapeOfQueries := queries.anchors <= maxQueries && queries.anchors >= queries.columns
		if isEndToEnd || !hasShapeOfQueries || !areFractions(first.Floats()) {
			return Traits{}, errMismatch
		}
	}
	if isEndToEnd {
		*h = detr{firstScoreColumn: 4, activation: scan.Labelled}
		return Traits{Preprocessing: rtDETRPreprocessing}, nil
	}
	*h = detr{firstScoreColumn: 4, classes: queries.columns - 4, activation: scan.Plain}
	return Traits{Preprocessing: rtDETRPreprocessing, Classes: h.classes, ReadsDevice: true}, nil
}

func metadataNamesRTDETR(model *modelfile.Model) bool {
	text := strings.ToLower(model.Metadata["description"] + model.Metadata["head"])
	return strings.Contains(strings.ReplaceAll(text, "-", ""), "rtdetr")
}

func (h *detr) Decode(batch Batch, options Options) ([]Result, error) {
	var l layout
	l.add(scan.Layer{
		Box:        scan.Table(batch.Ports, h.boxes),
		Scores:     scan.Table(batch.Ports, h.scores).FromColumn(h.firstScoreColumn),
		Anchors:    int32(batch.Ports[h.boxes].Shape[1]),
		Classes:    int32(h.classes),
		Activation: h.activation,
	}, normalised(batch.Size, fromCentre))
	return l.detect(batch, options)
}
