package main

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// frameResult has the fields of Python's Result.
type frameResult struct {
	jsonline.FrameFields
	Input      int            `json:"input"`
	Inferred   bool           `json:"inferred"`
	Prediction *prediction    `json:"prediction"`
	Events     []events.Event `json:"events"`
	EventsOnly bool           `json:"events_only"`
	// Bytes is the size of the arrays, which are in the event's tensor.
	Bytes int `json:"bytes"`

	arrays arrays
}

// prediction is what one model gave, with a row of each array for each detection or class. A part that the model
// never gives is nil.
type prediction struct {
	Width   int      `json:"width"`
	Height  int      `json:"height"`
	Boxes   *array   `json:"boxes"`
	Scores  *array   `json:"scores"`
	Classes *array   `json:"classes"`
	Labels  []string `json:"labels"`

	Tracks    *array `json:"tracks"`
	Keypoints *array `json:"keypoints"`
	Landmarks *array `json:"landmarks"`
	Corners   *array `json:"corners"`
	// Masks has the counts of each mask's run-length encoding.
	Masks   []*array      `json:"masks"`
	Then    []*prediction `json:"then"`
	Outputs []namedArray  `json:"outputs"`
}

type namedArray struct {
	Name string `json:"name"`
	*array
}

func (in *inference) resultOf(found *infer.Inference) *frameResult {
	r := in.newResult(found.Frame.Stamp, found.Frame.Size(), found.Result)
	r.Inferred, r.Frames = found.Inferred, found.Frames
	return r
}

func (in *inference) newResult(stamp interop.Stamp, size image.Point, found infer.Result) *frameResult {
	r := &frameResult{FrameFields: jsonline.FieldsOf(stamp), Input: stamp.Input, Events: []events.Event{}}
	r.Prediction = r.arrays.addPrediction(found, in.loaded.Model.Parts, size)
	if in.task.Track {
		tracks := make([]int, len(found.Detections))
		for i, d := range found.Detections {
			tracks[i] = d.Track
		}
		r.Prediction.Tracks = r.arrays.addInts(tracks)
	}
	if in.task.Then != nil {
		r.Prediction.Then = make([]*prediction, len(found.Detections))
		for i, d := range found.Detections {
			if d.Then != nil {
				r.Prediction.Then[i] = r.arrays.addPrediction(*d.Then, in.loaded.Then.Parts, size)
			}
		}
	}
	return r
}

func (r *frameResult) event() (event, error) {
	r.Bytes = r.arrays.size
	block, err := r.arrays.share()
	if err != nil {
		return event{}, err
	}
	return event{Kind: "result", Value: r, Tensors: []*tensor{block}}, nil
}

func (a *arrays) addPrediction(found infer.Result, parts infer.Parts, size image.Point) *prediction {
	p := &prediction{Width: size.X, Height: size.Y, Labels: []string{}, Outputs: []namedArray{}}
	var (
		boxes, scores []float64
		classes       []int
	)
	addClass := func(class infer.Class) {
		scores = append(scores, class.Score)
		classes = append(classes, class.Index)
		p.Labels = append(p.Labels, class.Label)
	}
	for _, d := range found.Detections {
		boxes = append(boxes, d.Box[:]...)
		addClass(d.Class)
	}
	for _, class := range found.Classes {
		addClass(class)
	}
	p.Boxes = a.addFloats(boxes, len(found.Detections), 4)
	p.Scores = a.addFloats(scores, len(scores))
	p.Classes = a.addInts(classes)
	a.addPoints(p, found.Detections, parts)
	if parts.HasMask {
		p.Masks = make([]*array, len(found.Detections))
		for i, d := range found.Detections {
			p.Masks[i] = a.addInts(d.Mask.RLE())
		}
	}
	for _, output := range found.Outputs {
		p.Outputs = append(p.Outputs, namedArray{output.Name, a.add(output.DType, output.Data, output.Shape...)})
	}
	return p
}

func (a *arrays) addPoints(p *prediction, detections []infer.Detection, parts infer.Parts) {
	var keypoints, landmarks, corners []float64
	for _, d := range detections {
		for _, point := range d.Keypoints {
			keypoints = append(keypoints, point[:]...)
		}
		for _, point := range d.Landmarks {
			landmarks = append(landmarks, point[:]...)
		}
		for _, point := range d.Corners {
			corners = append(corners, point[:]...)
		}
	}
	if parts.Keypoints > 0 {
		p.Keypoints = a.addFloats(keypoints, len(detections), parts.Keypoints, 3)
	}
	if parts.Landmarks > 0 {
		p.Landmarks = a.addFloats(landmarks, len(detections), parts.Landmarks, 2)
	}
	if parts.HasCorners {
		p.Corners = a.addFloats(corners, len(detections), 4, 2)
	}
}
