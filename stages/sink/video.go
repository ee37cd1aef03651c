package sink

import (
	"cmp"
	"image"
	"math"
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
	encoder *ffmpeg.Encoder
	spec    convert.Spec
	start   time.Duration
	last    int
	// first waits for the second picture, whose time gives the encoder its rate.
	first *image.RGBA
}

func createVideoFile(path string) (*videoFile, error) {
	f, err := createFile(path)
	if err != nil {
		return nil, err
	}
	return &videoFile{file: f, last: -1}, nil
}

// add shows a frame, after paint has drawn on it.
func (v *videoFile) add(converter *convert.Converter, frame *interop.Frame, paint func(canvas)) (err error) {
	whole := frame.View(image.Rectangle{})
	defer whole.Release()
	if v.last < 0 {
		size := videoSize(whole)
		v.spec, v.start = convert.Spec{Width: size.X, Height: size.Y, Fit: convert.Letterbox, DType: interop.U8, Layout: convert.NHWC}, frame.Time
	}
	tensor, err := converter.Convert(v.spec, whole)
	if err != nil {
		return err
	}
	defer tensor.Release()
	rgb, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	picture := Picture(v.spec, rgb)
	paint(canvas{picture, v.spec.Geometry(whole), new([]image.Rectangle)})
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
	if v.encoder, err = ffmpeg.NewEncoder(target, first.Rect.Size(), 1/min(max(interval.Seconds(), 0.001), 100)); err != nil {
		return err
	}
	return v.encoder.Write(first, 0)
}

func videoSize(frame *interop.Frame) image.Point {
	width, height := float64(frame.Shown().Dx())*cmp.Or(frame.PixelAspect, 1), float64(frame.Shown().Dy())
	if frame.Orientation.Transpose {
		width, height = height, width
	}
	scale := min(maxVideoSide/max(width, height), 1)
	even := func(side float64) int { return 2 * max(int(math.Round(side*scale/2)), 1) }
	return image.Pt(even(width), even(height))
}

func (v *videoFile) close(ending Ending) error {
	err := v.begin(time.Second)
	if v.encoder == nil {
		return cmp.Or(v.failure(err), v.end(Discard, nil))
	}
	err = cmp.Or(err, v.encoder.Close())
	return v.end(ending, func() error { return err })
}
