package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const yolov8Name = "yolov8"

// yolov8 reads YOLOv8 and its successors. Each anchor has a decoded box and a score for each class, and the anchors
// are usually on the last axis. This head also takes any end-to-end export for which the user names no head.
type yolov8 struct {
	classes                 int
	isEndToEnd, anchorsLast bool
}

func (*yolov8) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return guessYOLO(model)
}

func (h *yolov8) Recognise(probe *Probe) (Traits, error) {
	out, err := examineYOLO(probe)
	if err != nil {
		return Traits{}, err
	}
	switch {
	case out.isEndToEnd:
		h.isEndToEnd = true
		return Traits{Preprocessing: ultralyticsPreprocessing}, nil
	case out.isDecoded && (out.anchorsLast || probe.Asked == yolov8Name):
		h.classes = out.scoreColumns()
		h.anchorsLast = out.anchorsLast
		return Traits{Preprocessing: ultralyticsPreprocessing, Classes: h.classes, ReadsDevice: true}, nil
	case out.isDecoded && out.mayHaveObjectness():
		// The family's other heads were tried first. Nothing tells whether column 4 is an objectness or a class.
		return Traits{}, probe.advise("several heads give: choose %s, yolov5 or yolov8", yoloxName)
	}
	return Traits{}, errMismatch
}

func (h *yolov8) Decode(batch Batch, options Options) ([]Result, error) {
	if h.isEndToEnd {
		return detectEndToEnd(batch, options)
	}
	rows := scan.Table(batch.Ports, 0)
	anchors := batch.Ports[0].Shape[1]
	if h.anchorsLast {
		rows = rows.Transposed()
		anchors = batch.Ports[0].Shape[2]
	}
	l := layout{needsNMS: true}
	l.add(scan.Layer{
		Box: rows, Scores: rows.FromColumn(4), Anchors: int32(anchors), Classes: int32(h.classes),
	}, maybeNormalised(batch.Size, fromCentre))
	return l.detect(batch, options)
}
