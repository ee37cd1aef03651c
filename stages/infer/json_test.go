package infer_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func TestResultsEncodeToTheCommandsJSON(t *testing.T) {
	class := infer.Class{Index: 2, Label: "car", Score: 0.87654}
	const classFields = `"class":2,"label":"car","score":0.8765`
	detection := infer.Detection{
		Class: class, Box: infer.Box{-0.01, 2.26, 30, 40}, Landmarks: [][2]float64{{1.04, 2}}, Track: 7,
		Then: &infer.Result{Classes: []infer.Class{class}},
	}
	const detectionText = `{` + classFields + `,"box":[0,2.3,30,40],"landmarks":[[1,2]],"track":7,` +
		`"then":{"classes":[{` + classFields + `}]}}`
	raw := infer.Result{Outputs: []infer.Array{
		{Name: "n", DType: interop.I32, Data: []byte{5, 0, 0, 0}},
		{Name: "x", DType: interop.F16, Shape: []int{2}, Data: []byte{0, 0x38, 0, 0x7c}},
	}}
	inference := infer.Inference{
		Frame: &interop.Frame{
			Surface: interop.Surface{Width: 64, Height: 48},
			Stamp:   interop.Stamp{Source: "a.mp4", Number: 3, Time: 120 * time.Millisecond},
		},
		Frames:   []int{3, 4},
		Inferred: true,
		Result:   infer.Result{Detections: []infer.Detection{detection}},
	}
	inference.Release()
	const line = `{"source":"a.mp4","frame":3,"time":0.12,"pts":null,"frames":[3,4],"width":64,"height":48,` +
		`"inferred":true,"detections":[` + detectionText + `]}`

	for _, c := range []struct {
		value any
		want  string
	}{
		{class, `{` + classFields + `}`},
		{detection, detectionText},
		{&detection, detectionText},
		{infer.Result{}, `{}`},
		{infer.Result{Detections: []infer.Detection{}}, `{"detections":[]}`},
		{raw, `{"outputs":{"n":{"shape":[],"data":[5]},"x":{"shape":[2],"data":[0.5,null]}}}`},
		{inference, line},
		{&inference, line},
	} {
		text, err := json.Marshal(c.value)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(text))
	}

	_, err := json.Marshal(infer.Inference{})
	assert.ErrorContains(t, err, "no frame")
}

func TestAnInferencesJSONLeavesURLsUnescaped(t *testing.T) {
	frame := &interop.Frame{Stamp: interop.Stamp{Source: "http://host/v?a=1&b=2"}}
	text, err := infer.Inference{Frame: frame}.MarshalJSON()
	require.NoError(t, err)
	assert.Contains(t, string(text), frame.Source)
}
