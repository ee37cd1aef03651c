package video

import (
	"cmp"
	"encoding/binary"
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

// File is one input's annotated video. The whole video has the size of its first picture, in square pixels.
type File struct {
	output    *atomicfile.File
	converter *convert.Converter
	size      image.Point
	// start is the first frame's time.
	start time.Duration
	// lastFrame is the number of the latest frame, or -1.
	lastFrame int
	// fragmented chooses fragmented MP4, which is playable at any moment. Streams and recordings need that.
	fragmented bool
	// first holds the first picture until the second arrives, because the encoder needs the frame rate to open.
	first   *image.RGBA
	encoder *ffmpeg.Encoder
	// failed is the encoder's first error.
	failed error
}

func begin(output *atomicfile.File) (*File, error) { return &File{output: output, lastFrame: -1}, nil }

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
	f.lastFrame = frame.Number
	if isFirst {
		f.first = picture.RGBA
		return nil
	}
	err = f.encode(picture.RGBA, frame.Time-f.start)
	f.failed = cmp.Or(f.failed, err)
	return f.output.WrapError(err)
}

// configure takes the video's properties from its first frame.
func (f *File) configure(device *interop.Device, first *interop.Frame) (err error) {
	f.size = canvas.SizeFor(first, maxSide)
	f.start = first.Time
	f.fragmented = f.output.IsStream || f.output.Origin() != atomicfile.FromFiles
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
	// FFmpeg opens the file again, by name.
	path := f.output.Path
	if !f.output.IsStream {
		path = atomicfile.PartialName(path)
	}
	rate := 1 / min(max(interval, minInterval), maxInterval).Seconds()
	encoder, err := ffmpeg.NewEncoder(path, first.Rect.Size(), rate, f.fragmented)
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
		_, _ = f.output.End(atomicfile.Discard, nil) // discarding never fails
		return f.output.WrapError(err)
	}
	closeErr := f.encoder.Close()
	encodeErr := cmp.Or(f.failed, err, closeErr)
	_, err = f.output.End(ending, func() (valid bool, err error) {
		if encodeErr == nil {
			return true, nil
		}
		return f.fragmented && f.truncateToWholeFragments(), encodeErr
	})
	return err
}

// truncateToWholeFragments cuts the file after its last complete mdat box, and reports whether any fragment is left.
func (f *File) truncateToWholeFragments() bool {
	handle := f.output.Handle
	size := atomicfile.SizeOf(handle)
	var (
		// header is a box's length and type (ISO/IEC 14496-12, 4.2).
		header          [8]byte
		offset, mdatEnd int64
	)
	for {
		if _, err := handle.ReadAt(header[:], offset); err != nil {
			break
		}
		length := int64(binary.BigEndian.Uint32(header[:4]))
		offset += length
		if length < int64(len(header)) || offset > size {
			break
		}
		if string(header[4:]) == "mdat" {
			mdatEnd = offset
		}
	}
	return mdatEnd > 0 && handle.Truncate(mdatEnd) == nil
}
