package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

const yolov5Name = "yolov5"

// yolov5 reads YOLOv5. Each cell has three anchors, and each anchor has a decoded box, an objectness, and a score for
// each class.
type yolov5 struct {
	classes    int
	isEndToEnd bool
}

func (*yolov5) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return guessYOLO(model)
}

func (h *yolov5) Recognise(probe *Probe) (Traits, error) {
	out, err := examineYOLO(probe)
	if err != nil {
		return Traits{}, err
	}
	isNamed := probe.Asked == yolov5Name
	switch {
	case out.isEndToEnd && isNamed:
		h.isEndToEnd = true
		return Traits{Preprocessing: ultralyticsPreprocessing}, nil
	case out.mayHaveObjectness() && out.isDecoded && (out.threePerCell || isNamed):
		h.classes = out.scoreColumns() - 1
		return Traits{Preprocessing: ultralyticsPreprocessing, Classes: h.classes, ReadsDevice: true}, nil
	}
	return Traits{}, errMismatch
}

func (h *yolov5) Decode(batch Batch, options Options) ([]Result, error) {
	if h.isEndToEnd {
		return detectEndToEnd(batch, options)
	}
	return detectWithObjectness(batch, options, h.classes)
}
