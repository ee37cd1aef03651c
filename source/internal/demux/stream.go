package demux

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// MaxPixels is above a 200-megapixel photograph, and below where FFmpeg's own arithmetic ends.
const MaxPixels = 250_000_000

var (
	// ErrNoVideo is returned for an input with no video stream.
	ErrNoVideo = errors.New("no video stream")
	// ErrTooLarge is returned for pictures beyond the limits.
	ErrTooLarge = fmt.Errorf("pictures may have at most %d pixels on a side, and %d in all", interop.MaxSide, MaxPixels)
)

// CheckSize fails for a picture beyond the limits.
func CheckSize(width, height int) error {
	if max(width, height) > interop.MaxSide || width*height > MaxPixels {
		return fmt.Errorf("%dx%d is too large: %w", width, height, ErrTooLarge)
	}
	return nil
}

// Stream is what an input's headers say of its video. It is never changed, and outlives its demuxer.
type Stream struct {
	ffmpeg.StreamFacts
	// Parameters are freed with the Stream, which must be kept alive while they are in use.
	Parameters             *astiav.CodecParameters
	TimeBase, Rate, Aspect astiav.Rational
	// DecoderKey is the same for two streams only if a decoder would be set up alike for both.
	DecoderKey string

	Container, Codec, Profile string
	Index                     int
	// Duration, Frames and BitRate are 0 if unknown.
	Duration time.Duration
	Frames   int
	BitRate  int64
	Timecode *ffmpeg.Timecode
	// Version is that of the input's bytes, or empty. IsWeb is set if a web server gave it.
	Version string
	IsWeb   bool

	// IsImage is set for pictures without a container, and IsStill for a single one.
	IsImage, IsStill bool
	// Tags has those of its pictures, by their parameter sets.
	Tags Memo
	// IsUntimed is set for a bare bitstream, whose timestamps FFmpeg has made up.
	IsUntimed bool
	// IsBroadcast is set where a recording may begin anywhere.
	IsBroadcast bool
	// IsOneFile is false for a playlist or an image sequence. IsSeekable is set if it is one file, which can seek.
	IsOneFile, IsSeekable bool
}

var nanoseconds = astiav.NewRational(1, int(time.Second))

// Span converts from the stream's time base.
func (s *Stream) Span(ticks int64) time.Duration {
	return time.Duration(astiav.RescaleQ(ticks, s.TimeBase, nanoseconds))
}

// Fields is the time that so many fields take, of which a frame has two.
func (s *Stream) Fields(count int64) time.Duration {
	return time.Duration(astiav.RescaleQ(count, s.Rate.Invert(), astiav.NewRational(2, int(time.Second))))
}

// FrameTime is the usual time from one frame to the next.
func (s *Stream) FrameTime() time.Duration { return s.Fields(2) }

func (d *Demuxer) chooseStream(version string) error {
	index := d.input.options.Stream
	videos := slices.DeleteFunc(d.format.Streams(), func(s *astiav.Stream) bool {
		return s.CodecParameters().MediaType() != astiav.MediaTypeVideo || index != nil && s.Index() != *index ||
			index == nil && s.DispositionFlags().Has(astiav.DispositionFlagAttachedPic)
	})
	switch {
	case len(videos) == 0 && index != nil:
		return fmt.Errorf("%w at index %d, among %d streams", ErrNoVideo, *index, d.format.NbStreams())
	case len(videos) == 0:
		return ErrNoVideo
	}
	d.stream = slices.MaxFunc(videos, func(a, b *astiav.Stream) int { return slices.Compare(d.rank(a), d.rank(b)) })
	parameters := d.stream.CodecParameters()
	if err := CheckSize(parameters.Width(), parameters.Height()); err != nil {
		return err
	}
	if index == nil && (ffmpeg.IsTile(d.format, d.stream) || d.stream.NbFrames() == 1 && ffmpeg.IsMainlyTiles(d.format)) {
		return errors.New("pictures made of tiles, as in HEIC photos, are not supported: convert it to JPEG or PNG")
	}
	for _, stream := range d.format.Streams() {
		if stream.Index() != d.stream.Index() {
			stream.SetDiscard(astiav.DiscardAll)
		}
	}
	return d.describe(version)
}

// imageBrands are those of HEIF and AVIF, whose other streams are a poster, an alpha plane, a gain map or a thumbnail.
var imageBrands = []string{"avif", "avis", "heic", "heix", "hevc", "hevx", "mif1", "msf1"}

// rank is highest for the main stream: a moving one before a still, and then the largest. In an image file, the primary
// item and then colour come before size.
func (d *Demuxer) rank(s *astiav.Stream) []int {
	one := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	parameters := s.CodecParameters()
	isImageFile := d.isMP4() && slices.Contains(imageBrands, tag(d.format.Metadata(), "major_brand"))
	isPrimary := s.DispositionFlags().Has(astiav.DispositionFlagDefault)
	hasColour := len(ffmpeg.DescribeFormat(parameters.PixelFormat()).Components) >= 3
	return []int{one(s.NbFrames() != 1), one(isImageFile && isPrimary), one(isImageFile && hasColour), parameters.Width() * parameters.Height()}
}

func tag(metadata *astiav.Dictionary, name string) string {
	if metadata == nil {
		return ""
	}
	if entry := metadata.Get(name, nil, 0); entry != nil {
		return entry.Value()
	}
	return ""
}

func (d *Demuxer) describe(version string) error {
	parameters, flags := d.stream.CodecParameters(), d.format.InputFormat().Flags()
	s := &Stream{
		StreamFacts: ffmpeg.DescribeStream(d.stream), Parameters: astiav.AllocCodecParameters(), DecoderKey: ffmpeg.DecoderKey(d.stream),
		TimeBase: d.stream.TimeBase(), Aspect: d.stream.SampleAspectRatio(),
		Container: d.formatName(), Codec: parameters.CodecID().Name(), Profile: parameters.ProfileName(), Index: d.stream.Index(),
		Frames: int(d.stream.NbFrames()), BitRate: parameters.BitRate(), Version: version, IsWeb: d.connection.Web != nil,
		IsImage: d.isImage(), IsUntimed: flags.Has(astiav.IOFormatFlagNotimestamps), IsBroadcast: flags.Has(astiav.IOFormatFlagTsDiscont),
		IsOneFile: !d.IsPlaylist() && d.formatName() != "concat" && d.input.sequence == nil,
	}
	runtime.AddCleanup(s, (*astiav.CodecParameters).Free, s.Parameters)
	d.Stream = s
	s.IsSeekable = s.IsOneFile && ffmpeg.Seekable(d.format) && !d.input.SeeksByRereading
	s.IsStill = s.Frames == 1 || s.IsImage && !d.input.IsPipe()
	s.Rate = d.frameRate()
	if ticks := d.stream.Duration(); ticks > 0 {
		s.Duration = s.Span(ticks)
	} else if d.format.Duration() > 0 {
		s.Duration = time.Duration(d.format.Duration()) * time.Microsecond
	}
	if pictures := d.input.sequence; pictures != nil {
		s.Rate = ffmpeg.Rational(cmp.Or(d.input.options.FrameRate, usualRate))
		s.Container, s.TimeBase, s.IsUntimed, s.IsStill = "sequence", s.Rate.Invert(), true, len(pictures) == 1
		s.Frames, s.Duration = len(pictures), s.Span(int64(len(pictures)))
	}
	s.Timecode = ffmpeg.ParseTimecode(d.timecode(), s.Rate)
	return parameters.Copy(s.Parameters)
}

const usualRate = 25

func (d *Demuxer) frameRate() astiav.Rational {
	rates := []astiav.Rational{d.format.GuessFrameRate(d.stream, nil), d.stream.AvgFrameRate()}
	if d.Stream.IsUntimed {
		rates = []astiav.Rational{d.Stream.CodedRate, d.stream.AvgFrameRate()}
	}
	for _, rate := range rates {
		// A rate of 1000 or more is the time base, showing through.
		if rate.Num() > 0 && rate.Den() > 0 && rate.Float64() < 1000 {
			return rate
		}
	}
	return astiav.NewRational(usualRate, 1)
}

func (d *Demuxer) timecode() string {
	text := cmp.Or(tag(d.stream.Metadata(), "timecode"), tag(d.format.Metadata(), "timecode"))
	for _, stream := range d.format.Streams() {
		text = cmp.Or(text, tag(stream.Metadata(), "timecode"))
	}
	return text
}
