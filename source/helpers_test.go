package source

import (
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/index"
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

func forgetIndexes() { indexes = index.NewCache(IndexCacheBytes) }

func openVideo(t *testing.T, in Input) (*Video, error) {
	t.Helper()
	opener, err := NewOpener(devicetest.Open(t, "go"), Config{})
	require.NoError(t, err)
	defer opener.Close()
	video, err := opener.OpenVideo(t.Context(), in)
	if err == nil {
		t.Cleanup(video.Close)
	}
	return video, err
}

// readVideo returns the frames in the order asked for.
func readVideo(t *testing.T, video *Video, cores int, numbers ...int) (frames []seen) {
	t.Helper()
	decoded, err := video.Read(t.Context(), numbers, cores)
	require.NoError(t, err, numbers)
	defer decoded.Release()
	for _, number := range numbers {
		require.Contains(t, decoded.Frames, number)
		frames = append(frames, see(decoded.Frames[number]))
	}
	return frames
}

func checksums(frames []seen) (all []uint32) {
	for _, f := range frames {
		all = append(all, f.checksum)
	}
	return all
}

func checksumsByFFmpeg(t *testing.T, path string, frameBytes int) (all []uint32) {
	decoded := testclip.FFmpeg(t, "-i", path, "-fps_mode", "passthrough", "-f", "rawvideo", "-")
	for frame := range slices.Chunk(decoded, frameBytes) {
		all = append(all, crc32.ChecksumIEEE(frame))
	}
	return all
}
