package video

import (
	"cmp"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/canvas"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	// maxSide keeps a video within the sizes that browsers play.
	maxSide = 3840
	// minInterval and maxInterval bound the time between frames that sets the encoder's nominal rate.
	minInterval = time.Millisecond
	maxInterval = 100 * time.Second
)

// destination is where a video goes: an MP4 file, an HLS playlist or an RTSP server.
type destination interface {
	AddOrigin(atomicfile.Origin)
	WrapError(error) error
	openEncoder(size image.Point, rate float64, isLive bool) (*ffmpeg.Encoder, error)
	// end follows the closing of the encoder, if there was one. encodeErr is the encoder's first error.
	end(ending atomicfile.Ending, encodeErr error) error
}

// File is one input's annotated video. The whole video has the size of its first picture, in square pixels.
type File struct {
	output    destination
	converter *convert.Converter
	size      image.Point
	// start is the frames' time at which the video's time is 0.
	start time.Duration
	// closesGaps leaves out the time for which a camera was down. For that, last is the latest frame's stamp, and step is
	// the time from the frame before.
	closesGaps bool
	last       interop.Stamp
	step       time.Duration
	// lastFrame is the number of the latest frame, or -1.
	lastFrame int
	isLive    bool
	// first holds the first picture until the second arrives, because the encoder needs the frame rate to open.
	first   *image.RGBA
	encoder *ffmpeg.Encoder
	// failed is the encoder's first error.
	failed error
}

// AddOrigin calls the output's AddOrigin.
func (f *File) AddOrigin(origin atomicfile.Origin) { f.output.AddOrigin(origin) }

// LastFrame returns the number of the latest frame that was added, or -1.
func (f *File) LastFrame() int { return f.lastFrame }

// Add appends a frame, after paint has drawn on it. The device must be able to read the frame.
func (f *File) Add(device *interop.Device, frame *interop.Frame, paint func(*canvas.Canvas)) error {
	isFirst := f.lastFrame < 0
	if isFirst {
		if err := f.configure(device, frame); err != nil {
			return err
		}
	}
	picture, err := canvas.New(f.converter, frame, f.size)
	if err != nil {
		return err
	}
	paint(picture)
	f.advance(frame.Stamp)
	if isFirst {
		f.first = picture.RGBA
		return nil
	}
	err = f.encode(picture.RGBA, frame.Time-f.start)
	f.failed = cmp.Or(f.failed, err)
	return f.output.WrapError(err)
}

// advance makes a frame the latest.
func (f *File) advance(stamp interop.Stamp) {
	switch step := stamp.Time - f.last.Time; {
	case f.lastFrame < 0:
	case f.closesGaps && (stamp.Gap || stamp.GapsSoFar != f.last.GapsSoFar):
		f.start += max(step-cmp.Or(f.step, time.Second), 0)
	default:
		f.step = step
	}
	f.lastFrame, f.last = stamp.Number, stamp
}

// configure takes the video's properties from its first frame.
func (f *File) configure(device *interop.Device, first *interop.Frame) (err error) {
	f.size = canvas.SizeFor(first, maxSide)
	f.start = first.Time
	f.isLive = !first.Received.IsZero()
	f.converter, err = convert.New(device)
	return err
}

// encode writes any picture but the first, at a time since the first.
func (f *File) encode(picture *image.RGBA, at time.Duration) error {
	if f.first != nil {
		if err := f.encodeFirst(at); err != nil {
			return err
		}
	}
	if f.encoder == nil {
		return f.failed // the encoder could not be opened
	}
	return f.encoder.Write(picture, at.Seconds())
}

// encodeFirst opens the encoder, and writes the waiting picture. interval is the usual time between frames.
func (f *File) encodeFirst(interval time.Duration) error {
	first := f.first
	f.first = nil
	rate := 1 / min(max(interval, minInterval), maxInterval).Seconds()
	encoder, err := f.output.openEncoder(first.Rect.Size(), rate, f.isLive)
	if err != nil {
		return err
	}
	f.encoder = encoder
	return encoder.Write(first, 0)
}

// Close ends the video. A video with no frames is discarded, and a video of one frame lasts a second.
func (f *File) Close(ending atomicfile.Ending) (err error) {
	if f.first != nil {
		err = f.encodeFirst(time.Second)
	}
	if f.encoder == nil {
		_ = f.output.end(atomicfile.Discard, nil) // discarding never fails
		return f.output.WrapError(err)
	}
	closeErr := f.encoder.Close()
	return f.output.end(ending, cmp.Or(f.failed, err, closeErr))
}
