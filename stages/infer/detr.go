package infer

import (
	"image"
	"slices"
	"strings"
)

// findDETR finds the outputs with each query's box and logits.
func findDETR(outputs []Port) (boxes, logits int, found bool) {
	boxes, logits = findOutput(outputs, "pred_boxes"), max(findOutput(outputs, "logits"), findOutput(outputs, "pred_logits"))
	if (boxes < 0 || logits < 0) && len(outputs) == 2 && isTable(outputs[0]) && isTable(outputs[1]) {
		named := slices.IndexFunc(outputs, func(p Port) bool { return strings.Contains(p.Name, "box") || p.Name == "dets" })
		if boxes = named; named < 0 {
			boxes = slices.IndexFunc(outputs, func(p Port) bool { return p.Shape[2] == 4 })
		}
		logits = 1 - boxes
	}
	return boxes, logits, boxes >= 0 && logits >= 0 && isTable(outputs[boxes]) && isTable(outputs[logits]) && outputs[logits].Shape[1] != 0
}

func (t trial) detr(head Head) (reading, error) {
	boxes, logits, found := findDETR(portsOf(t.outputs))
	if !found {
		return t.joinedDETR(head)
	}
	shape := t.outputs[logits].Shape
	if !slices.Equal(t.outputs[boxes].Shape, []int{t.rows, shape[1], 4}) || shape[0] != t.rows || !fractions(t.column(boxes, 2)) {
		return reading{}, errOther
	}
	r, activation := reading{head: DETR, usual: rtDETRRecipe, classes: shape[2]}, sigmoid
	if t.hasBackground(logits) {
		r.classes, r.background, activation = shape[2]-1, true, softmax
	}
	if r.background || t.outputs[boxes].Name == "dets" { // the latter is RF-DETR
		r.usual = detrRecipe
	}
	r.layers = func(outputs []Port, size image.Point) ([]layer, error) {
		return []layer{{decode: fromFractions(size), scan: scan{
			box: tableView(outputs, boxes), scores: tableView(outputs, logits),
			anchors: int32(outputs[boxes].Shape[1]), classes: int32(r.classes), activation: activation,
		}}}, nil
	}
	return r, nil
}

// hasBackground tells DETR's softmax, whose last class is "no object", from its successors' sigmoids.
func (t trial) hasBackground(logits int) bool {
	columns := t.outputs[logits].Shape[2]
	switch len(t.Labels) {
	case columns - 1:
		return columns > 1
	case columns:
		return t.hub.ModelType == "detr" || t.hub.ModelType == "yolos"
	}
	// The trial's picture holds no object, so nearly every query either says so or gives every class a low logit.
	agreeing := 0
	for query := range slices.Chunk(t.outputs[logits].row(0).floats(), columns) {
		if none := query[columns-1]; none > 0 && none == slices.Max(query) {
			agreeing++
		}
	}
	return columns > 1 && 2*agreeing > t.outputs[logits].Shape[1]
}

// joinedDETR reads Ultralytics' RT-DETR, which has boxes and scores in one output.
func (t trial) joinedDETR(head Head) (reading, error) {
	const mostQueries = 1000
	first := t.outputs[0].port()
	if !isTable(first) || first.Shape[2] < 5 || !fractions(t.column(0, 2)) || !fractions(t.column(0, 4)) {
		return reading{}, errOther
	}
	// Without metadata it could be any table of fractions, or the empty rows of an export with suppression.
	named := strings.Contains(strings.ToLower(strings.ReplaceAll(t.metadata["description"]+t.metadata["head"], "-", "")), "rtdetr")
	final := first.Shape[2] == 6 && t.isFinal()
	if head == Auto && !named && (final || first.Shape[1] > mostQueries || first.Shape[1] < first.Shape[2] || !fractions(t.outputs[0].floats())) {
		return reading{}, errOther
	}
	r := reading{head: DETR, usual: rtDETRRecipe, classes: first.Shape[2] - 4}
	activation := plain
	if final {
		r.classes, activation = 0, labelled
	}
	r.layers = func(outputs []Port, size image.Point) ([]layer, error) {
		table := tableView(outputs, 0)
		return []layer{{decode: fromFractions(size), scan: scan{
			box: table, scores: table.from(4), anchors: int32(outputs[0].Shape[1]), classes: int32(r.classes), activation: activation,
		}}}, nil
	}
	return r, nil
}
