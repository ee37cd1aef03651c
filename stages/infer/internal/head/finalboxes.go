package head

import (
	"regexp"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const boxesName = "boxes"

var (
	finalLabelNames = regexp.MustCompile(`(?i)^(pred_|det_|output_)?(labels?|classes|class_ids?)$`)
	finalBoxNames   = regexp.MustCompile(`(?i)^(pred_|det_|output_)?b?box(es)?$`)
	finalScoreNames = regexp.MustCompile(`(?i)^(pred_|det_|output_)?scores?$`)
)

// finalBoxes reads a model that has chosen its detections itself, and gives their classes, corners and scores as three
// outputs. RT-DETR, D-FINE and DEIM are usually exported so. These outputs are small, and their length may vary from
// run to run, so they always come to the host.
type finalBoxes struct {
	// labels, boxes and scores are indices of outputs.
	labels, boxes, scores int
	// arePixels is set if the probe run showed that the boxes are not fractions.
	arePixels bool
}

func (h *finalBoxes) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return rtDETRPreprocessing, h.findOutputs(model.Outputs)
}

func (h *finalBoxes) findOutputs(outputs []modelio.Port) bool {
	find := func(names *regexp.Regexp) int {
		return slices.IndexFunc(outputs, func(port modelio.Port) bool { return names.MatchString(port.Name) })
	}
	h.labels, h.boxes, h.scores = find(finalLabelNames), find(finalBoxNames), find(finalScoreNames)
	return min(h.labels, h.boxes, h.scores) >= 0
}

// countPerPicture returns the number of detections for each picture, and the number of pictures. A model that takes
// one picture may leave out the batch axis, as torchvision's detectors do.
func (h *finalBoxes) countPerPicture(outputs []modelio.Port) (count, rows int, err error) {
	switch shape := outputs[h.boxes].Shape; {
	case len(shape) == 3 && shape[2] == 4:
		rows, count = shape[0], shape[1]
	case len(shape) == 2 && shape[1] == 4:
		rows, count = 1, shape[0]
	default:
		return 0, 0, errMismatch
	}
	for _, index := range []int{h.labels, h.scores} {
		if modelio.Elements(outputs[index].Shape) != rows*count {
			return 0, 0, errMismatch
		}
	}
	return count, rows, nil
}

func (h *finalBoxes) Recognise(probe *Probe) (Traits, error) {
	if !h.findOutputs(probe.ports()) {
		return Traits{}, errMismatch
	}
	count, rows, err := h.countPerPicture(probe.ports())
	if err != nil || rows != probe.Rows {
		return Traits{}, errMismatch
	}
	boxes := matrix{values: probe.Outputs[h.boxes].Floats(), anchors: rows * count, columns: 4}
	if !boxes.hasCorners() {
		return Traits{}, probe.advise("have boxes that are not x1, y1, x2, y2: give %s to get them as they are", rawName)
	}
	if slices.ContainsFunc(probe.Outputs[h.scores].Floats(), func(score float32) bool { return score > 1.01 }) {
		return Traits{}, probe.advise("have scores above 1: give %s to get them as they are", rawName)
	}
	h.arePixels = slices.ContainsFunc(boxes.values, func(v float32) bool { return v >= 2 })
	return Traits{
		Preprocessing: rtDETRPreprocessing, Explained: []int{h.labels, h.boxes, h.scores},
		HighestClass: highestClass(probe.Outputs[h.labels].Floats(), probe.Outputs[h.scores].Floats()),
	}, nil
}

func (h *finalBoxes) Decode(batch Batch, options Options) ([]Result, error) {
	count, rows, err := h.countPerPicture(batch.Ports)
	if err != nil || rows < len(batch.Geometries) {
		return nil, errMismatch
	}
	labels, boxes := batch.Arrays[h.labels].Floats(), batch.Arrays[h.boxes].Floats()
	var found []scan.Candidate
	for i, score := range batch.Arrays[h.scores].Floats()[:len(batch.Geometries)*count] {
		isPadding := labels[i] < 0
		if score < float32(options.Threshold) || isPadding {
			continue
		}
		found = append(found, scan.Candidate{
			Row: int32(i / count), Anchor: int32(i % count), Class: int32(labels[i]), Score: score,
			Box: [4]float32(boxes[4*i:]),
		})
	}
	decoder := maybeNormalised(batch.Size, fromCorners)
	if h.arePixels {
		decoder = fromCorners
	}
	var l layout
	l.add(scan.Layer{}, decoder)
	results, _ := l.results(found, batch, options)
	return results, nil
}
