package sink

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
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

func newLines(f *file) (*Lines, error) { return &Lines{file: f, encoder: jsonline.NewEncoder(f)}, nil }

// Write adds a line. A line about a live frame is written out at once.
func (l *Lines) Write(value any) error {
	var (
		text []byte
		err  error
		live bool
	)
	switch v := value.(type) {
	case *infer.Inference:
		text, err = v.MarshalJSON()
		live = err == nil && !v.Frame.Received.IsZero()
	case motion.Pair:
		text, err = v.MarshalJSON()
		live = err == nil && !v.Current.Received.IsZero()
	default:
		text, err = jsonline.Marshal(value)
		frame, ok := value.(interface{ IsLive() bool })
		live = ok && frame.IsLive()
	}
	if err != nil {
		return l.file.failure(err)
	}
	_, err = l.file.Write(append(text, '\n'))
	switch {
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

func (l *Lines) close(ending Ending) error { return l.Close(ending) }

func (l *Lines) hold(from origin) { l.file.hold(from) }
