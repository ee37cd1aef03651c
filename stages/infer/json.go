package infer

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

// The decimal places that JSON keeps of scores and of coordinates.
const (
	scorePlaces = 4
	pixelPlaces = 1
)

// MarshalJSON returns the line that the command writes for the inference. It also works after Release.
//
// The function json.Marshal escapes any <, > and & in the line, which the command does not. A struct that embeds an
// Inference, a [Result], a [Detection] or a [Class] inherits this method, and its other fields are then left out. To
// add fields to a line, give the result a field name.
func (i Inference) MarshalJSON() ([]byte, error) {
	if i.Frame == nil {
		return nil, errors.New("the inference has no frame")
	}
	size := i.Frame.Size()
	line := jsonline.Inference{
		FrameFields: jsonline.FieldsOf(i.Frame.Stamp),
		Width:       size.X,
		Height:      size.Y,
		Inferred:    i.Inferred,
		Result:      resultJSON(i.Result),
	}
	line.Frames = i.Frames
	return jsonline.Marshal(&line)
}

// MarshalJSON returns the result's fields of the command's line: "detections", "classes" or "outputs".
func (r Result) MarshalJSON() ([]byte, error) { return jsonline.Marshal(resultJSON(r)) }

// MarshalJSON returns the detection as the command lists it under "detections".
func (d Detection) MarshalJSON() ([]byte, error) { return jsonline.Marshal(detectionJSON(d)) }

// MarshalJSON returns the class as the command lists it under "classes".
func (c Class) MarshalJSON() ([]byte, error) { return jsonline.Marshal(classJSON(c)) }

// resultJSON keeps an empty list apart from a nil list, because an empty list says that nothing was found.
func resultJSON(result Result) jsonline.Result {
	var fields jsonline.Result
	if result.Detections != nil {
		fields.Detections = make([]jsonline.Detection, len(result.Detections))
		for i, detection := range result.Detections {
			fields.Detections[i] = detectionJSON(detection)
		}
	}
	if result.Classes != nil {
		fields.Classes = make([]jsonline.Class, len(result.Classes))
		for i, class := range result.Classes {
			fields.Classes[i] = classJSON(class)
		}
	}
	if result.Outputs != nil {
		fields.Outputs = map[string]jsonline.Array{}
		for _, output := range result.Outputs {
			fields.Outputs[output.Name] = jsonline.Array{
				Shape: append([]int{}, output.Shape...), // a scalar's shape is [], not null
				Data:  jsonline.Elements{DType: output.DType, Bytes: output.Data},
			}
		}
	}
	return fields
}

func detectionJSON(d Detection) jsonline.Detection {
	fields := jsonline.Detection{Class: classJSON(d.Class), Track: d.Track}
	for i, coordinate := range d.Box {
		fields.Box[i] = jsonline.Round(coordinate, pixelPlaces)
	}
	fields.Corners = pointsJSON(d.Corners)
	fields.Landmarks = pointsJSON(d.Landmarks)
	fields.Keypoints = make([][3]float64, len(d.Keypoints))
	for i, point := range d.Keypoints {
		x, y := jsonline.Round(point[0], pixelPlaces), jsonline.Round(point[1], pixelPlaces)
		fields.Keypoints[i] = [3]float64{x, y, jsonline.Round(point[2], scorePlaces)}
	}
	if d.Mask != nil {
		size := d.Mask.Size()
		fields.Mask = &jsonline.Mask{Size: [2]int{size.Y, size.X}, Counts: d.Mask.RLE()}
	}
	if d.Then != nil {
		fields.Then = new(resultJSON(*d.Then))
	}
	return fields
}

func pointsJSON(points [][2]float64) [][2]float64 {
	rounded := make([][2]float64, len(points))
	for i, point := range points {
		rounded[i] = [2]float64{jsonline.Round(point[0], pixelPlaces), jsonline.Round(point[1], pixelPlaces)}
	}
	return rounded
}

func classJSON(c Class) jsonline.Class {
	return jsonline.Class{Index: c.Index, Label: c.Label, Score: jsonline.Round(c.Score, scorePlaces)}
}
