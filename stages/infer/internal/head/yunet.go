package head

import (
	"fmt"
	"image"
	"regexp"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const yunetName = "yunet"

// yunetPreprocessing follows OpenCV's FaceDetectorYN, which keeps each picture's size and pads it.
var yunetPreprocessing = preprocess.Preprocessing{
	Spec:        convert.Spec{Fit: convert.Pad, NoAntialias: true, Channels: convert.BGR, Scale: []float64{255}},
	LongestEdge: 2048,
	Multiple:    32,
}

var yunetOutputNames = regexp.MustCompile(`^(bbox|obj|cls|kps)_(8|16|32)$`)

const yunetLandmarks = 5

// yunet reads the face detector YuNet. Each stride has four outputs of its own, such as bbox_8, obj_8, cls_8 and kps_8.
type yunet struct{}

func (*yunet) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return yunetPreprocessing, modelio.Find(model.Outputs, "kps_8") >= 0
}

func (h *yunet) Recognise(probe *Probe) (Traits, error) {
	traits := Traits{Preprocessing: yunetPreprocessing, Classes: 1, Labels: []string{"face"}, ReadsDevice: true}
	traits.Parts.Landmarks = yunetLandmarks
	for index, output := range probe.Outputs {
		if yunetOutputNames.MatchString(output.Name) {
			traits.Explained = append(traits.Explained, index)
		}
	}
	_, err := h.layout(probe.ports(), probe.Size, probe.Rows)
	return traits, err
}

func (h *yunet) Decode(batch Batch, options Options) ([]Result, error) {
	l, err := h.layout(batch.Ports, batch.Size, batch.Ports[0].Shape[0])
	if err != nil {
		return nil, err
	}
	return l.detect(batch, options)
}

func (*yunet) layout(outputs []modelio.Port, size image.Point, rows int) (*layout, error) {
	const landmarkValues = 2 * yunetLandmarks
	l := &layout{needsNMS: true, scoresAreSquared: true}
	for _, stride := range []int{8, 16, 32} {
		cells := cellCount(size, stride)
		layer := scan.Layer{HasObjectness: 1, Anchors: int32(cells), Classes: 1, Extras: landmarkValues}
		for _, part := range []struct {
			name    string
			columns int
			view    *scan.View
		}{
			{"bbox", 4, &layer.Box},
			{"obj", 1, &layer.Objectness},
			{"cls", 1, &layer.Scores},
			{"kps", landmarkValues, &layer.Extra},
		} {
			index := modelio.Find(outputs, fmt.Sprint(part.name, "_", stride))
			if index < 0 || !slices.Equal(outputs[index].Shape, []int{rows, cells, part.columns}) {
				return nil, errMismatch
			}
			*part.view = scan.Table(outputs, index)
		}
		l.add(layer, fromGrid(size, stride))
	}
	return l, nil
}
