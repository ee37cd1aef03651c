package sink

import (
	"cmp"
	"context"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// maxVideoSide keeps a video within what browsers play.
const maxVideoSide = 3840

// videoFile is one input's pictures with things drawn on them. It has its first picture's size, in square pixels.
type videoFile struct {
	*file
	encoder   *ffmpeg.Encoder
	converter *convert.Converter
	size      image.Point
	start     time.Duration
	last      int
	live      bool
	// first waits for the second picture, whose time gives the encoder its rate.
	first *image.RGBA
}

func createVideoFile(ctx context.Context, path string) (*videoFile, error) {
	f, err := createFile(ctx, path)
	if err != nil {
		return nil, err
	}
	return &videoFile{file: f, last: -1}, nil
}

// add shows a frame, after paint has drawn on it.
func (v *videoFile) add(device *interop.Device, frame *interop.Frame, paint func(*Canvas)) (err error) {
	if v.last < 0 {
		if v.converter, err = convert.New(device); err != nil {
			return err
		}
		v.size, v.start, v.live = canvasSize(frame, maxVideoSide), frame.Time, !frame.Received.IsZero()
	}
	canvas, err := newCanvas(v.converter, frame, v.size)
	if err != nil {
		return err
	}
	paint(canvas)
	picture := canvas.RGBA
	isFirst := v.last < 0
	if v.last = frame.Number; isFirst {
		v.first = picture
		return nil
	}
	if err := v.begin(frame.Time - v.start); err != nil {
		return v.failure(err)
	}
	return v.failure(v.encoder.Write(picture, (frame.Time - v.start).Seconds()))
}

// begin opens the encoder, if the first picture is still waiting. interval is the usual time between frames.
func (v *videoFile) begin(interval time.Duration) (err error) {
	first, target := v.first, partialName(v.path)
	if v.first = nil; first == nil {
		return nil
	}
	if v.stream {
		target = v.path
	}
	if v.encoder, err = ffmpeg.NewEncoder(target, first.Rect.Size(), 1/min(max(interval.Seconds(), 0.001), 100), v.live || v.stream); err != nil {
		return err
	}
	return v.encoder.Write(first, 0)
}

func (v *videoFile) close(ending Ending) error {
	err := v.begin(time.Second)
	if v.encoder == nil {
		return cmp.Or(v.failure(err), v.end(Discard, nil))
	}
	err = cmp.Or(err, v.encoder.Close())
	return v.end(ending, func() error { return err })
}
