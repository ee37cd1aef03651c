package head

import (
	"cmp"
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
	lwDETRPreprocessing = preprocess.Preprocessing{Spec: convert.Spec{
		Width: 640, Height: 640, Mean: preprocess.ImageNet().Mean, Std: preprocess.ImageNet().Std,
	}}
	rfDETRPreprocessing = preprocess.Preprocessing{Spec: convert.Spec{
		Width: 560, Height: 560, Mean: preprocess.ImageNet().Mean, Std: preprocess.ImageNet().Std, NoAntialias: true,
	}}
	ultralyticsDETRPreprocessing = preprocess.Preprocessing{Spec: convert.Spec{Width: 640, Height: 640, NoAntialias: true}}
)

// detrFamily is how one family of models is read.
type detrFamily struct {
	// activation is Softmax where the last class means "no object", and each query gives its best class. Otherwise
	// each class is scored by itself, and the best pairs of a query and a class count.
	activation    scan.Activation
	preprocessing preprocess.Preprocessing
	// topK is the number of those pairs, or 0 for as many as there are queries.
	topK     int
	needsNMS bool
}

// detrFamilies is keyed by the model_type of the transformers library.
var detrFamilies = map[string]detrFamily{
	"detr":              {activation: scan.Softmax, preprocessing: detrPreprocessing},
	"table-transformer": {activation: scan.Softmax, preprocessing: detrPreprocessing},
	"yolos":             {activation: scan.Softmax, preprocessing: detrPreprocessing},
	"conditional_detr":  {activation: scan.Sigmoid, preprocessing: detrPreprocessing, topK: 100},
	"dab-detr":          {activation: scan.Sigmoid, preprocessing: detrPreprocessing, topK: 100},
	"deformable_detr":   {activation: scan.Sigmoid, preprocessing: detrPreprocessing, topK: 100},
	"deta":              {activation: scan.Sigmoid, preprocessing: detrPreprocessing, topK: 10000, needsNMS: true},
	"lw_detr":           {activation: scan.Sigmoid, preprocessing: lwDETRPreprocessing},
	"rf_detr":           {activation: scan.Sigmoid, preprocessing: rfDETRPreprocessing},
	"rt_detr":           {activation: scan.Sigmoid, preprocessing: rtDETRPreprocessing},
	"rt_detr_v2":        {activation: scan.Sigmoid, preprocessing: rtDETRPreprocessing},
	"d_fine":            {activation: scan.Sigmoid, preprocessing: rtDETRPreprocessing},
	"deimv2":            {activation: scan.Sigmoid, preprocessing: rtDETRPreprocessing},
}

// maxQueries is more queries than these models have, and fewer than the anchors of a detector that needs NMS.
const maxQueries = 1000

// detr reads DETR and its successors, such as RT-DETR, RF-DETR and D-FINE. Each query has a box, in fractions of the
// picture, a number for each class, and perhaps a mask.
type detr struct {
	detrFamily
	// boxes, scores and masks are indices of outputs, and masks may be −1. In Ultralytics' RT-DETR the boxes and the
	// scores share an output, whose scores start at firstScoreColumn.
	boxes, scores, masks int
	firstScoreColumn     int
	classes              int
}

func (*detr) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	if _, _, found := findDETROutputs(model.Outputs); !found {
		// Only Ultralytics' RT-DETR has other outputs, and its files look like a YOLO's.
		return ultralyticsPreprocessing, false
	}
	if family, isDeclared := declaredFamily(model); isDeclared {
		return family.preprocessing, true
	}
	return detrPreprocessing, true
}

// declaredFamily goes by a model's metadata, its outputs' names and its config.
func declaredFamily(model *modelfile.Model) (family detrFamily, found bool) {
	hasRFDETRNames := modelio.Find(model.Outputs, "dets") >= 0 && modelio.Find(model.Outputs, "labels") >= 0
	if hasRFDETRNames || model.Metadata[rfDETRKey] != "" {
		return detrFamilies["rf_detr"], true
	}
	family, found = detrFamilies[model.ModelType]
	return family, found
}

// findNamed returns the index of the output that has the first of the names that any output has, or −1.
func findNamed(outputs []modelio.Port, names ...string) int {
	for _, name := range names {
		if index := modelio.Find(outputs, name); index >= 0 {
			return index
		}
	}
	return -1
}

// findDETROutputs returns the indices of the outputs that hold the queries' boxes and logits.
func findDETROutputs(outputs []modelio.Port) (boxes, logits int, found bool) {
	boxes = findNamed(outputs, "pred_boxes", "dets")
	logits = findNamed(outputs, "logits", "pred_logits", "labels")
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

// findQueryMasks returns the index of the output that has a mask for each query, or −1.
func findQueryMasks(outputs []modelio.Port, boxes int) int {
	index := findNamed(outputs, "pred_masks", "masks")
	if index < 0 {
		return -1
	}
	shape := outputs[index].Shape
	if len(shape) != 4 || !slices.Equal(shape[:2], outputs[boxes].Shape[:2]) || modelio.Elements(shape) == 0 {
		return -1
	}
	return index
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
	family, isDeclared := declaredFamily(probe.Model)
	if !isDeclared {
		isNamed := probe.Asked == detrName || probe.Outputs[boxes].Name == "pred_boxes"
		if shape[1] > maxQueries && !isNamed {
			return Traits{}, errMismatch
		}
		family = guessFamily(probe, logits)
	}
	*h = detr{detrFamily: family, boxes: boxes, scores: logits, masks: findQueryMasks(probe.ports(), boxes)}
	traits := Traits{Preprocessing: family.preprocessing, Explained: []int{boxes, logits, h.masks}, ReadsDevice: true}
	traits.Parts.HasMask = h.masks >= 0
	if err := h.followRFDETRMetadata(probe.Model, shape[2], &traits); err != nil {
		return Traits{}, err
	}

	// With sigmoids, a logit beyond the last name is spare.
	names := cmp.Or(len(traits.Labels), len(probe.Model.Labels), len(probe.Labels))
	traits.HasBackground = shape[2] > 1 && (family.activation == scan.Softmax || names == shape[2]-1)
	h.classes = shape[2]
	if traits.HasBackground {
		h.classes--
	} else if family.activation == scan.Softmax {
		return Traits{}, errMismatch
	}
	traits.Classes = h.classes
	return traits, nil
}

// followRFDETRMetadata takes up the names, the levels and the top k of a model that has RF-DETR's metadata.
func (h *detr) followRFDETRMetadata(model *modelfile.Model, logits int, traits *Traits) error {
	metadata, err := readRFDETRMetadata(model)
	if err != nil {
		return err
	}
	h.topK = cmp.Or(metadata.TopK, h.topK)
	if metadata.Means != nil && metadata.Stds != nil {
		traits.Preprocessing.Mean, traits.Preprocessing.Std = metadata.Means, metadata.Stds
		traits.Preprocessing.NoAntialias = !metadata.Antialias
	}
	traits.Labels, err = metadata.labels(logits)
	return err
}

// guessFamily tells DETR's softmax from the sigmoids of its successors, for a model whose files do not say.
func guessFamily(probe *Probe, output int) detrFamily {
	logits, name := probe.matrix(output), probe.Outputs[output].Name
	if !strings.Contains(name, "logit") && areFractions(logits.values) {
		return detrFamily{activation: scan.Plain, preprocessing: rtDETRPreprocessing}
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
	hasBackground := 2*emptyQueries > logits.anchors
	if labels := len(probe.Model.Labels); labels == logits.columns || labels == logits.columns-1 {
		hasBackground = labels < logits.columns
	}
	if hasBackground && logits.columns > 1 {
		return detrFamilies["detr"]
	}
	return detrFamilies["rt_detr"]
}

// recogniseOneOutput recognises Ultralytics' RT-DETR, which has its boxes and its scores in one output.
func (h *detr) recogniseOneOutput(probe *Probe) (Traits, error) {
	if !probe.isBatchOfTables(0) || probe.Outputs[0].Shape[2] < 5 {
		return Traits{}, errMismatch
	}
	queries := probe.matrix(0)
	if !areFractions(queries.column(2)) || !areFractions(queries.column(4)) {
		return Traits{}, errMismatch
	}
	isEndToEnd := queries.columns == endToEndColumns && queries.hasScoreAndClass()
	if metadata := readUltralyticsMetadata(probe.Model); probe.Asked == Auto && !metadata.isRTDETR {
		// The output could be any table of fractions, or the empty rows of a YOLO export with NMS inside.
		isYOLO := metadata.isEndToEnd || metadata.task != "" && metadata.task != detectTask
		hasShapeOfQueries := queries.anchors <= maxQueries && queries.anchors >= queries.columns
		if isYOLO || isEndToEnd || !hasShapeOfQueries || !areFractions(queries.values) || slices.Max(queries.values) == 0 {
			return Traits{}, errMismatch
		}
	}
	*h = detr{masks: -1, firstScoreColumn: 4}
	traits := Traits{Preprocessing: ultralyticsDETRPreprocessing, Explained: []int{0}}
	if isEndToEnd {
		h.activation = scan.Labelled
		return traits, nil
	}
	h.activation, h.classes = scan.Plain, queries.columns-4
	traits.Classes, traits.ReadsDevice = h.classes, true
	return traits, nil
}

func (h *detr) Decode(batch Batch, options Options) ([]Result, error) {
	queries := batch.Ports[h.boxes].Shape[1]
	layer := scan.Layer{
		Box:        scan.Table(batch.Ports, h.boxes),
		Scores:     scan.Table(batch.Ports, h.scores).FromColumn(h.firstScoreColumn),
		Anchors:    int32(queries),
		Classes:    int32(h.classes),
		Activation: h.activation,
	}
	l := layout{needsNMS: h.needsNMS}
	if h.activation == scan.Sigmoid || h.activation == scan.Plain {
		layer.EveryClass = 1
		l.maxCandidates = cmp.Or(h.topK, queries)
	}
	if h.masks >= 0 {
		if findQueryMasks(batch.Ports, h.boxes) != h.masks {
			return nil, errMismatch
		}
		l.detail = queryMasks(batch.Ports, h.masks)
	}
	l.add(layer, normalised(batch.Size, fromCentre))
	return l.detect(batch, options)
}
