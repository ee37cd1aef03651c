package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Lines writes a JSON value on each line.
type Lines struct {
	file    *file
	encoder *json.Encoder
}

// CreateLines starts a file, or with the path [Stdout] writes each line out at once.
func CreateLines(ctx context.Context, path string) (*Lines, error) {
	return createLines(newOutputs(ctx, nil, source.Config{}, nil), path)
}

func createLines(o *outputs, path string) (*Lines, error) {
	f, err := createFile(o, path)
	if err != nil {
		return nil, err
	}
	return newLines(f)
}

func newLines(f *file) (*Lines, error) { return &Lines{file: f, encoder: newLineEncoder(f)}, nil }

func newLineEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Write adds a line. One about a live frame is written out at once.
func (l *Lines) Write(value any) error {
	err := l.encoder.Encode(value)
	frame, ok := value.(interface{ live() bool })
	switch live := ok && frame.live(); {
	case err != nil:
	case live && l.file.pipe != nil:
		err = l.file.pipe.keepFresh(l.file.Flush)
	case live || l.file.stream:
		err = l.file.Flush()
	}
	return l.file.failure(err)
}

// Close ends the output.
func (l *Lines) Close(ending Ending) error {
	_, err := l.file.end(ending, l.seal)
	return err
}

// seal cuts off a line that only partly fitted.
func (l *Lines) seal() (valid bool, err error) {
	f := l.file
	if err = f.Flush(); err == nil || f.stream {
		return true, err
	}
	tail := make([]byte, 64<<10)
	for end := sizeOf(f.handle); end > 0; {
		start := max(end-int64(len(tail)), 0)
		n, _ := f.handle.ReadAt(tail[:end-start], start) // what cannot be read holds no line
		if last := bytes.LastIndexByte(tail[:n], '\n'); last >= 0 {
			return f.handle.Truncate(start+int64(last)+1) == nil, err
		}
		end = start
	}
	return false, err
}

// frameFields are those that every line about a frame starts with.
type frameFields struct {
	Source string  `json:"source"`
	Frame  int     `json:"frame"`
	Time   float64 `json:"time"`
	// PTS is null where the container has none.
	PTS      *float64 `json:"pts"`
	Timecode string   `json:"timecode,omitempty"`
	// Frames has the numbers of a clip's frames. The other fields are then its first one's.
	Frames []int `json:"frames,omitempty"`
	// Only a live input's lines have the rest. Received is in Unix seconds.
	Received float64 `json:"received,omitempty"`
	Dropped  *int    `json:"dropped,omitempty"`
	Gap      bool    `json:"gap,omitempty"`
}

func (f frameFields) live() bool { return f.Received != 0 }

// fieldsOf returns a frame's fields, with times in seconds.
func fieldsOf(stamp interop.Stamp) frameFields {
	fields := frameFields{Source: stamp.Source, Frame: stamp.Number, Time: float64(stamp.Time) / 1e9, Timecode: stamp.Timecode}
	if stamp.HasPTS {
		fields.PTS = new(float64(stamp.PTS) / 1e9)
	}
	if !stamp.Received.IsZero() {
		fields.Received, fields.Dropped, fields.Gap = float64(stamp.Received.UnixMicro())/1e6, &stamp.Dropped, stamp.Gap
	}
	return fields
}

func (l *Lines) close(ending Ending) error { return l.Close(ending) }

func (l *Lines) hold(from origin) { l.file.hold(from) }
