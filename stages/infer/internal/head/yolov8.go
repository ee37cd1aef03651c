package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

const yolov8Name = "yolov8"

// yolov8 reads YOLOv8 and its successors. Each anchor has a decoded box and a score for each class, and the anchors
// are usually on the last axis. This head also takes any end-to-end export for which the user names no head.
type yolov8 struct{ yoloDecoder }

func (*yolov8) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return guessYOLO(model)
}

func (h *yolov8) Recognise(probe *Probe) (Traits, error) {
	out, err := examineYOLO(probe)
	if err != nil {
		return Traits{}, err
	}
	switch {
	case out.isEndToEnd, out.isDecoded && (out.isDeclared || out.anchorsLast || probe.Asked == yolov8Name):
		return h.adopt(probe, out, false), nil
	case out.isDecoded && out.mayHaveObjectness():
		// The family's other heads were tried first. Nothing tells whether column 4 is an objectness or a class.
		return Traits{}, probe.advise("several heads give: choose %s, yolov5 or yolov8", yoloxName)
	}
	return Traits{}, errMismatch
}
