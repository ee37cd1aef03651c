package jsonline

import (
	"encoding/json"
	"math"
	"strconv"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Inference is the line of a frame that has a model's result.
type Inference struct {
	FrameFields
	Width    int  `json:"width"`
	Height   int  `json:"height"`
	Inferred bool `json:"inferred"`
	Result
}

// Result is what a model gave. A nil list is left out, and an empty list says that the model found nothing.
type Result struct {
	Detections []Detection      `json:"detections,omitzero"`
	Classes    []Class          `json:"classes,omitzero"`
	Outputs    map[string]Array `json:"outputs,omitzero"`
}

// Class is one of a model's classes, with its score.
type Class struct {
	Index int     `json:"class"`
	Label string  `json:"label"`
	Score float64 `json:"score"`
}

// Detection is an object that a model found.
type Detection struct {
	Class
	Box       [4]float64   `json:"box"`
	Corners   [][2]float64 `json:"corners,omitempty"`
	Landmarks [][2]float64 `json:"landmarks,omitempty"`
	Keypoints [][3]float64 `json:"keypoints,omitempty"`
	Mask      *Mask        `json:"mask,omitempty"`
	Track     int          `json:"track,omitempty"`
	Then      *Result      `json:"then,omitempty"`
}

// Mask is COCO's uncompressed run-length encoding of a whole picture.
type Mask struct {
	// Size is the height and then the width.
	Size   [2]int `json:"size"`
	Counts []int  `json:"counts"`
}

// Array is one of a model's raw outputs.
type Array struct {
	Shape []int    `json:"shape"`
	Data  Elements `json:"data"`
}

// Elements are an array's dense, little-endian elements.
type Elements struct {
	DType interop.DType
	Bytes []byte
}

// MarshalJSON gives a flat list of exact numbers. NaN and the infinities, which JSON lacks, become null.
func (e Elements) MarshalJSON() ([]byte, error) {
	switch e.DType {
	case interop.I32:
		return intList[int32](e.Bytes)
	case interop.U32:
		return intList[uint32](e.Bytes)
	case interop.I64:
		return intList[int64](e.Bytes)
	case interop.U64:
		return intList[uint64](e.Bytes)
	case interop.F64:
		return floatList(compute.Cast[float64](e.Bytes), 64), nil
	}
	// A float32 holds every value of the remaining types exactly.
	return floatList(e.DType.Float32s(e.Bytes), 32), nil
}

func intList[T any](data []byte) ([]byte, error) {
	if len(data) == 0 {
		return []byte("[]"), nil
	}
	return json.Marshal(compute.Cast[T](data))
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
