package sink

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

const scoreDigits, pixelDigits = 4, 1

type inferenceLine struct {
	frameFields
	Width    int  `json:"width"`
	Height   int  `json:"height"`
	Inferred bool `json:"inferred"`
	resultFields
}

type resultFields struct {
	Detections []detectionFields      `json:"detections,omitzero"`
	Classes    []classFields          `json:"classes,omitzero"`
	Outputs    map[string]arrayFields `json:"outputs,omitzero"`
}

type classFields struct {
	Class int     `json:"class"`
	Label string  `json:"label"`
	Score float64 `json:"score"`
}

type detectionFields struct {
	classFields
	Box       [4]float64    `json:"box"`
	Landmarks [][2]float64  `json:"landmarks,omitempty"`
	Track     int           `json:"track,omitempty"`
	Then      *resultFields `json:"then,omitempty"`
}

type arrayFields struct {
	Shape []int    `json:"shape"`
	Data  elements `json:"data"`
}

func newInferenceLine(fields frameFields, inference *infer.Inference) inferenceLine {
	size := inference.Frame.Size()
	return inferenceLine{fields, size.X, size.Y, inference.Inferred, newResultFields(inference.Result)}
}

func newClassFields(c infer.Class) classFields {
	return classFields{c.Index, c.Label, rounded(c.Score, scoreDigits)}
}

// newResultFields keeps an empty list apart from none: the one says that nothing was found.
func newResultFields(result infer.Result) (r resultFields) {
	if result.Detections != nil {
		r.Detections = []detectionFields{}
	}
	for _, d := range result.Detections {
		fields := detectionFields{classFields: newClassFields(d.Class), Track: d.Track}
		for i, x := range d.Box {
			fields.Box[i] = rounded(x, pixelDigits)
		}
		for _, point := range d.Landmarks {
			fields.Landmarks = append(fields.Landmarks, [2]float64{rounded(point[0], pixelDigits), rounded(point[1], pixelDigits)})
		}
		if d.Then != nil {
			fields.Then = new(newResultFields(*d.Then))
		}
		r.Detections = append(r.Detections, fields)
	}
	if result.Classes != nil {
		r.Classes = []classFields{}
	}
	for _, class := range result.Classes {
		r.Classes = append(r.Classes, newClassFields(class))
	}
	if result.Outputs != nil {
		r.Outputs = map[string]arrayFields{}
	}
	for _, output := range result.Outputs {
		r.Outputs[output.Name] = arrayFields{append([]int{}, output.Shape...), elements(output)}
	}
	return r
}

// elements is an array's, in a flat list. Each is exact, or null if JSON has no such number.
type elements infer.Array

func (e elements) MarshalJSON() ([]byte, error) {
	switch e.DType {
	case interop.I32:
		return intList[int32](e.Data)
	case interop.U32:
		return intList[uint32](e.Data)
	case interop.I64:
		return intList[int64](e.Data)
	case interop.U64:
		return intList[uint64](e.Data)
	case interop.F64:
		return floatList(compute.Cast[float64](e.Data), 64), nil
	}
	return floatList(e.DType.Float32s(e.Data), 32), nil
}

func intList[T any](data []byte) ([]byte, error) {
	return json.Marshal(append([]T{}, compute.Cast[T](data)...))
}

func floatList[T float32 | float64](values []T, bits int) []byte {
	text := []byte{'['}
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		if v := float64(value); math.IsNaN(v) || math.IsInf(v, 0) {
			text = append(text, "null"...)
		} else {
			text = strconv.AppendFloat(text, v, 'g', -1, bits)
		}
	}
	return append(text, ']')
}
