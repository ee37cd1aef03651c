package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// Lines writes a JSON value on each line.
type Lines struct {
	writer *lines.Writer
}

// CreateLines starts a file. With the path [Stdout], or a pipe, each line is written out at once. Close must follow.
func CreateLines(ctx context.Context, path string) (*Lines, error) {
	writer, err := lines.Create(atomicfile.NewGroup(ctx, nil, source.Config{}, nil), path)
	if err != nil {
		return nil, err
	}
	return &Lines{writer}, nil
}

// Write adds a line, for any value that encoding/json can encode.
//
// An infer.Inference or a motion.Pair, or a type that embeds either, gives the command's line. If its frame is live,
// the line is written out at once, and the file becomes a recording, which later jobs rename instead of replacing.
func (l *Lines) Write(value any) error {
	result, isResult := value.(frameResult)
	if !isResult || reflect.ValueOf(value).IsZero() { // a nil result is written as null
		return l.writer.Encode(value, false)
	}
	// Calling the method directly spares encoding/json a second pass over the text.
	text, err := result.MarshalJSON()
	if err != nil {
		return l.writer.File.WrapError(err)
	}
	live := isLive(result.Stamp())
	if live {
		l.writer.AddOrigin(atomicfile.FromLive)
	}
	return l.writer.WriteText(text, live)
}

// Close ends the output.
func (l *Lines) Close(ending Ending) error { return l.writer.Close(atomicfile.Ending(ending)) }

// frameResult is a stage's result, such as an inference.
type frameResult interface {
	json.Marshaler
	Stamp() interop.Stamp
}

// encodeResult returns a result's line. The stamp is for the error message.
func encodeResult(result json.Marshaler, stamp interop.Stamp) ([]byte, error) {
	text, err := result.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encoding frame %d of %s: %w", stamp.Number, stamp.Source, err)
	}
	return text, nil
}

func isLive(stamp interop.Stamp) bool { return !stamp.Received.IsZero() }
