// Package jsonline defines the JSON lines that describe frames. They are a public format, which api/lines.txt lists.
// The stages fill the lines in from their results.
package jsonline

import (
	"bytes"
	"encoding/json"
	"io"
	"math"

	"github.com/vidinfer/vidinfer/interop"
)

// NewEncoder returns an encoder of lines. It leaves <, > and & unescaped, so that URLs stay readable.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Marshal returns a value's line, without the newline.
func Marshal(value any) ([]byte, error) {
	var text bytes.Buffer
	if err := NewEncoder(&text).Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}

// Round keeps the given number of decimal places. It never returns a negative zero.
func Round(x float64, places int) float64 {
	scale := math.Pow10(places)
	return math.Round(x*scale)/scale + 0 // -0 + 0 is +0
}

// FrameFields start every line about a frame. Times are in seconds.
type FrameFields struct {
	Source string  `json:"source"`
	Frame  int     `json:"frame"`
	Time   float64 `json:"time"`
	// PTS is null where the container has no timestamp.
	PTS      *float64 `json:"pts"`
	Timecode string   `json:"timecode,omitempty"`
	// Frames has the numbers of a clip's frames. The other fields then describe the clip's first frame.
	Frames []int `json:"frames,omitempty"`

	// Received, Dropped and Gap appear only for a live input. Received is Unix time.
	Received float64 `json:"received,omitempty"`
	Dropped  *int    `json:"dropped,omitempty"`
	Gap      bool    `json:"gap,omitempty"`
}

// FieldsOf returns the fields of the frame that has the stamp.
func FieldsOf(stamp interop.Stamp) FrameFields {
	fields := FrameFields{
		Source:   stamp.Source,
		Frame:    stamp.Number,
		Time:     float64(stamp.Time) / 1e9,
		Timecode: stamp.Timecode,
	}
	if stamp.HasPTS {
		fields.PTS = new(float64(stamp.PTS) / 1e9)
	}
	if !stamp.Received.IsZero() {
		fields.Received = float64(stamp.Received.UnixMicro()) / 1e6
		fields.Dropped = new(stamp.Dropped)
		fields.Gap = stamp.Gap
	}
	return fields
}

// IsLive reports whether the frame came from a live input.
func (f FrameFields) IsLive() bool { return f.Received != 0 }

// Index is a line of an index, which says where a frame's row of an array was written.
type Index struct {
	FrameFields
	File string `json:"file"`
	Row  int    `json:"row"`
	// Inferred appears only for a model's outputs.
	Inferred *bool `json:"inferred,omitempty"`
	// Grid appears only for patches. Row is then the first of the patches that hold the frame.
	Grid *[3]int `json:"grid,omitempty"`
}

// Motion is the line of a pair of frames.
type Motion struct {
	FrameFields
	Activity float64 `json:"activity"`
	// Shift, Rotation and Zoom are null at a cut.
	Shift    *[2]float64 `json:"shift"`
	Rotation *float64    `json:"rotation"`
	Zoom     *float64    `json:"zoom"`
	Cut      bool        `json:"cut"`
	CutScore float64     `json:"cut_score"`
	Regions  []Region    `json:"regions"`
}

// Region is a moving part of the picture.
type Region struct {
	Box      [4]int     `json:"box"`
	Velocity [2]float64 `json:"velocity"`
}
