package source

import (
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/devicetest"
	"github.com/vidinfer/vidinfer/internal/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// seen is a frame, reduced to what tests compare.
type seen struct {
	interop.Stamp
	checksum uint32
}

func see(frame *interop.Frame) seen {
	layout, sum := pixel.Layouts[string(frame.Format)], crc32.NewIEEE()
	for i, plane := range frame.Planes[:layout.Planes()] {
		rowBytes, rows := layout.PlaneSize(i, frame.Shown().Max.X, frame.Shown().Max.Y)
		for y := range rows {
			sum.Write(plane.Memory.Bytes()[plane.Offset+y*plane.Pitch:][:rowBytes])
		}
	}
	stamp := frame.Stamp
	stamp.Source, stamp.Version = "", ""
	return seen{stamp, sum.Sum32()}
}

type outcome struct {
	frames      []seen
	err, damage error
}

func open(t *testing.T, in Input, config Config) (*Reader, error) {
	t.Helper()
	opener, err := NewOpener(devicetest.Open(t, "go"), config)
	require.NoError(t, err)
	defer opener.Close()
	return opener.Open(t.Context(), in)
}

func read(t *testing.T, in Input, config Config) outcome {
	t.Helper()
	return drain(open(t, in, config))
}

func drain(reader *Reader, err error) (o outcome) {
	if err != nil {
		return outcome{err: err}
	}
	defer reader.Close()
	for frame, err := range reader.Frames() {
		if o.err = err; err == nil {
			o.frames = append(o.frames, see(frame))
			frame.Release()
		}
	}
	o.damage = reader.Damage()
	return o
}

func readAll(t *testing.T, path string, selection Selection) []seen {
	t.Helper()
	o := read(t, Input{Path: path}, Config{Selection: selection})
	require.NoError(t, o.err)
	return o.frames
}

func numbers(frames []seen) (all []int) {
	for _, f := range frames {
		all = append(all, f.Number)
	}
	return all
}
