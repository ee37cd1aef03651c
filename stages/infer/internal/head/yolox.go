package head

import (
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const yoloxName = "yolox"

// yoloxPreprocessing follows YOLOX's own inference code.
var yoloxPreprocessing = preprocess.Preprocessing{Spec: convert.Spec{
	Width: 640, Height: 640, Fit: convert.Pad, Pad: 114, NoAntialias: true,
	Channels: convert.BGR, Scale: []float64{255},
}}

// yolox reads YOLOX. Each anchor has a box, an objectness, and a score for each class. The usual export leaves each
// box relative to its cell. Other exports look like other members of the family, so the user must name this head.
type yolox struct {
	yoloDecoder
	isRelativeToCells bool
}

func (*yolox) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) { return guessYOLO(model) }

func (h *yolox) Recognise(probe *Probe) (Traits, error) {
	out, err := examineYOLO(probe)
	if err != nil {
		return Traits{}, err
	}
	isNamed := probe.Asked == yoloxName
	h.isRelativeToCells = out.mayHaveObjectness() && out.extras.count == 0 && isRelativeToCells(out)
	isDecoded := out.isEndToEnd || out.mayHaveObjectness() && out.isDecoded
	if !h.isRelativeToCells && (!isDecoded || !isNamed) {
		return Traits{}, errMismatch
	}
	traits := h.adopt(probe, out, true)
	traits.Preprocessing = yoloxPreprocessing
	return traits, nil
}

// isRelativeToCells reports whether the boxes are neither pixels nor fractions of the picture.
func isRelativeToCells(out yoloOutput) bool {
	widths := out.column(2)
	isNormalised := out.isDecoded && areFractions(widths) && slices.Min(widths) > 0
	return out.onePerCell && !out.reachesRightHalf && !isNormalised
}

func (h *yolox) Decode(batch Batch, options Options) ([]Result, error) {
	if !h.isRelativeToCells {
		return h.yoloDecoder.Decode(batch, options)
	}
	anchors, columns := batch.Ports[h.output].Shape[1], batch.Ports[h.output].Shape[2]
	strides := findPyramid(batch.Size, anchors, 1)
	if strides == nil {
		return nil, errMismatch
	}
	// The pyramid's levels follow each other in one output.
	l := layout{needsNMS: true}
	rows := scan.Table(batch.Ports, h.output)
	for _, stride := range strides {
		cells := cellCount(batch.Size, stride)
		l.add(objectnessLayer(rows, cells, columns-5), fromGrid(batch.Size, stride))
		rows = rows.FromAnchor(cells)
	}
	return l.detect(batch, options)
}
