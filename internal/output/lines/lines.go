// Package lines writes files of JSON lines.
package lines

import (
	"bytes"
	"encoding/json"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

// Writer writes one JSON value on each line. It writes a line out at once if the line is about a live frame, or if the
// file is a stream.
type Writer struct {
	File    *atomicfile.File
	encoder *json.Encoder
}

// Create opens an output of lines. [Writer.Close] must follow.
func Create(group *atomicfile.Group, path string) (*Writer, error) {
	file, err := group.Create(path)
	if err != nil {
		return nil, err
	}
	return Begin(file)
}

// Begin returns a writer that owns the file. It never fails: the error is there to suit perinput.Create.
func Begin(file *atomicfile.File) (*Writer, error) {
	return &Writer{File: file, encoder: jsonline.NewEncoder(file)}, nil
}

// Encode adds a value's line.
func (w *Writer) Encode(value any, live bool) error {
	if err := w.encoder.Encode(value); err != nil {
		return w.File.WrapError(err)
	}
	return w.File.WrapError(w.flushIfDue(live))
}

// WriteText adds a line that is already encoded, and has no newline.
func (w *Writer) WriteText(text []byte, live bool) error {
	_, _ = w.File.Write(text) // a bufio.Writer repeats its error at the next write
	if err := w.File.WriteByte('\n'); err != nil {
		return w.File.WrapError(err)
	}
	return w.File.WrapError(w.flushIfDue(live))
}

func (w *Writer) flushIfDue(live bool) error {
	switch {
	case live:
		return w.File.FlushLive()
	case w.File.IsStream:
		return w.File.Flush()
	}
	return nil
}

// AddOrigin calls the file's AddOrigin.
func (w *Writer) AddOrigin(origin atomicfile.Origin) { w.File.AddOrigin(origin) }

// Close ends the file.
func (w *Writer) Close(ending atomicfile.Ending) error {
	_, err := w.File.End(ending, w.Seal)
	return err
}

// Seal is the [atomicfile.Sealer] of lines. After a failure to write, it cuts off a line that only partly fitted.
func (w *Writer) Seal() (valid bool, err error) {
	err = w.File.Flush()
	if err == nil || w.File.IsStream {
		return true, err
	}
	return w.truncateToWholeLines(), err
}

// truncateToWholeLines reports whether any line is left.
func (w *Writer) truncateToWholeLines() bool {
	handle := w.File.Handle
	chunk := make([]byte, 64<<10)
	for end := atomicfile.SizeOf(handle); end > 0; {
		start := max(end-int64(len(chunk)), 0)
		n, _ := handle.ReadAt(chunk[:end-start], start) // bytes that cannot be read hold no line
		if newline := bytes.LastIndexByte(chunk[:n], '\n'); newline >= 0 {
			return handle.Truncate(start+int64(newline)+1) == nil
		}
		end = start
	}
	return false
}
