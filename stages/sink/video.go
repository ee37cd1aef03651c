package sink

import (
	"cmp"
	"encoding/binary"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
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
	// fragmented is set where the file must be good at any moment, and failed once a write has not worked.
	fragmented bool
	failed     error
	// first waits for the second picture, whose time gives the encoder its rate.
	first *image.RGBA
}

func beginVideo(f *file) (*videoFile, error) { return &videoFile{file: f, last: -1}, nil }

// videos is a job's annotated videos, with the records that a folder of them keeps of its own.
type videos struct {
	*perInput[*videoFile]
	journal *journal
}

func createVideos(o *outputs, path string) (videos, error) {
	files, err := newPerInput(o, path, "mp4", beginVideo)
	return videos{files, newJournal(files, nil, nil)}, err
}

func (v videos) endInput(input int, ending Ending) error {
	return v.journal.end(input, ending, func(ending Ending) error { return v.end(input, ending) })
}

// add shows a frame, after paint has drawn on it.
func (v *videoFile) add(device *interop.Device, frame *interop.Frame, paint func(*Canvas)) (err error) {
	if v.last < 0 {
		if v.converter, err = convert.New(device); err != nil {
			return err
		}
		v.size, v.start = canvasSize(frame, maxVideoSide), frame.Time
		v.fragmented = v.stream || v.origin != fromFiles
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
	err = v.encoder.Write(picture, (frame.Time - v.start).Seconds())
	v.failed = cmp.Or(v.failed, err)
	return v.failure(err)
}

// begin opens the encoder, if the first picture is still waiting. interval is the usual time between frames.
func (v *videoFile) begin(interval time.Duration) (err error) {
	first, target := v.first, atomicfile.PartialName(v.path)
	if v.first = nil; first == nil {
		return nil
	}
	if v.stream {
		target = v.path
	}
	if v.encoder, err = ffmpeg.NewEncoder(target, first.Rect.Size(), 1/min(max(interval.Seconds(), 0.001), 100), v.fragmented); err != nil {
		return err
	}
	return v.encoder.Write(first, 0)
}

func (v *videoFile) close(ending Ending) error {
	err := v.begin(time.Second)
	if v.encoder == nil {
		_, _ = v.end(Discard, nil) // discarding never fails
		return v.failure(err)
	}
	err = cmp.Or(v.failed, err, v.encoder.Close())
	_, err = v.end(ending, func() (bool, error) { return err == nil || v.fragmented && v.cutToWholeFragments(), err })
	return err
}

// cutToWholeFragments reports whether any is left.
func (v *videoFile) cutToWholeFragments() bool {
	var (
		header    [8]byte
		at, whole int64
	)
	for size := sizeOf(v.handle); ; {
		_, err := v.handle.ReadAt(header[:], at)
		length := int64(binary.BigEndian.Uint32(header[:]))
		if at += length; err != nil || length < int64(len(header)) || at > size {
			return whole > 0 && v.handle.Truncate(whole) == nil
		}
		if string(header[4:]) == "mdat" {
			whole = at
		}
	}
}
