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
}

func createVideoFile(path string) (*videoFile, error) {
	f, err := createFile(path)
	if err != nil {
		return nil, err
	}
	return &videoFile{file: f, last: -1}, nil
}

// add shows a frame, after paint has drawn on it. interval is the usual time between frames.
func (v *videoFile) add(converter *convert.Converter, frame *interop.Frame, interval time.Duration, paint func(canvas)) (err error) {
	whole := &interop.Frame{
		Surface: frame.Surface, Crop: frame.Crop, Orientation: frame.Orientation, PixelAspect: frame.PixelAspect,
		FirstField: frame.FirstField, FirstFieldOnly: frame.FirstFieldOnly,
	}
	if v.encoder == nil {
		size, target := videoSize(whole), partialName(v.path)
		v.spec, v.start = convert.Spec{Width: size.X, Height: size.Y, Fit: convert.Letterbox, DType: interop.U8, Layout: convert.NHWC}, frame.Time
		if v.stream {
			target = v.path
		}
		if v.encoder, err = ffmpeg.NewEncoder(target, size, 1/min(max(interval.Seconds(), 0.001), 100)); err != nil {
			return v.failure(err)
		}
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
	paint(canvas{picture, v.spec.Geometry(whole)})
	v.last = frame.Number
	return v.failure(v.encoder.Write(picture, (frame.Time - v.start).Seconds()))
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
	if v.encoder == nil {
		return v.end(Discard, nil)
	}
	err := v.encoder.Close()
	return v.end(ending, func() error { return err })
}
