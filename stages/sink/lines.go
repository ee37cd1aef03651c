package sink

import (
	"encoding/json"

	"github.com/vidinfer/vidinfer/interop"
)

// Lines writes a JSON value on each line.
type Lines struct {
	file    *file
	encoder *json.Encoder
}

// CreateLines starts a file, or with the path [Stdout] writes each line out at once.
func CreateLines(path string) (*Lines, error) {
	f, err := createFile(path)
	if err != nil {
		return nil, err
	}
	l := &Lines{file: f, encoder: json.NewEncoder(f)}
	l.encoder.SetEscapeHTML(false)
	return l, nil
}

// Write adds a line.
func (l *Lines) Write(value any) error {
	err := l.encoder.Encode(value)
	if err == nil && l.file.stream {
		err = l.file.Flush()
	}
	return l.file.failure(err)
}

// Close ends the output.
func (l *Lines) Close(ending Ending) error { return l.file.end(ending, nil) }

// FrameFields are those that every line about a frame starts with.
type FrameFields struct {
	Source string  `json:"source"`
	Frame  int     `json:"frame"`
	Time   float64 `json:"time"`
	// PTS is null where the container has none.
	PTS      *float64 `json:"pts"`
	Timecode string   `json:"timecode,omitempty"`
	// Frames has the numbers of a clip's frames. The other fields are then its first one's.
	Frames []int `json:"frames,omitempty"`
}

// Fields returns a frame's fields, with times in seconds.
func Fields(stamp interop.Stamp) FrameFields {
	fields := FrameFields{Source: stamp.Source, Frame: stamp.Number, Time: float64(stamp.Time) / 1e9, Timecode: stamp.Timecode}
	if stamp.HasPTS {
		fields.PTS = new(float64(stamp.PTS) / 1e9)
	}
	return fields
}

func (l *Lines) close(ending Ending) error { return l.Close(ending) }
