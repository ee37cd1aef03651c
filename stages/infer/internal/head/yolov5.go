package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

const yolov5Name = "yolov5"

// yolov5 reads YOLOv5. Each cell has three anchors, and each anchor has a decoded box, an objectness, and a score for
// each class.
type yolov5 struct{ yoloDecoder }

func (*yolov5) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return guessYOLO(model)
}

func (h *yolov5) Recognise(probe *Probe) (Traits, error) {
	out, err := examineYOLO(probe)
	if err != nil {
		return Traits{}, err
	}
	isNamed := probe.Asked == yolov5Name
	hasAnchors := out.mayHaveObjectness() && out.isDecoded && (out.threePerCell || isNamed)
	if hasAnchors || out.isEndToEnd && isNamed {
		return h.adopt(probe, out, true), nil
	}
	return Traits{}, errMismatch
}
