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

// Stream is what an input's headers say about its video. It is immutable, and outlives its demuxer.
type Stream struct {
	ffmpeg.StreamFacts
	// Parameters are freed when the Stream is garbage collected, so keep the Stream alive while they are in use.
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
	// Version identifies the input's bytes, or is empty if unknown. IsWeb is set if a web server gave the version.
	Version string
	IsWeb   bool

	// IsImage is set for pictures without a container, and IsStill for a single picture.
	IsImage, IsStill bool
	// Tags caches the crop, colour and orientation of the stream's pictures, keyed by their parameter sets.
	Tags Memo
	// IsUntimed is set for a bare bitstream, whose timestamps FFmpeg has made up.
	IsUntimed bool
	// IsBroadcast is set for a container such as MPEG-TS, in which a recording may begin in the middle of a GOP.
	IsBroadcast bool
	// IsOneFile is false for a playlist or an image sequence. IsSeekable is set for a single file that can seek.
	IsOneFile, IsSeekable bool
}

var nanoseconds = astiav.NewRational(1, int(time.Second))

// Span converts ticks of the stream's time base to a duration.
func (s *Stream) Span(ticks int64) time.Duration {
	return time.Duration(astiav.RescaleQ(ticks, s.TimeBase, nanoseconds))
}

// Fields returns the duration of count fields. A frame has two fields.
func (s *Stream) Fields(count int64) time.Duration {
	return time.Duration(astiav.RescaleQ(count, s.Rate.Invert(), astiav.NewRational(2, int(time.Second))))
}

// FrameTime is the usual time from one frame to the next.
func (s *Stream) FrameTime() time.Duration { return s.Fields(2) }

func (d *Demuxer) chooseStream(version string) error {
	index := d.input.options.Stream
	videos := slices.DeleteFunc(d.format.Streams(), func(s *astiav.Stream) bool {
		if s.CodecParameters().MediaType() != astiav.MediaTypeVideo {
			return true
		}
		if index != nil {
			return s.Index() != *index
		}
		return s.DispositionFlags().Has(astiav.DispositionFlagAttachedPic)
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
	if index == nil && d.isTiledImage() {
		return errors.New("pictures made of tiles, as in HEIC photos, are not supported: convert it to JPEG or PNG")
	}
	for _, stream := range d.format.Streams() {
		if stream.Index() != d.stream.Index() {
			stream.SetDiscard(astiav.DiscardAll)
		}
	}
	return d.describe(version)
}

// isTiledImage reports whether the chosen stream is one tile of a picture, or a still that accompanies a tiled picture.
func (d *Demuxer) isTiledImage() bool {
	return ffmpeg.IsTile(d.format, d.stream) || d.stream.NbFrames() == 1 && ffmpeg.IsMainlyTiles(d.format)
}

// imageBrands lists the brands of HEIF and AVIF. In these files, the other streams are a poster, an alpha plane, a gain
// map or a thumbnail.
var imageBrands = []string{"avif", "avis", "heic", "heix", "hevc", "hevx", "mif1", "msf1"}

// rank returns a sort key that is highest for the main stream. Moving video ranks above a still, and then larger ranks
// above smaller. In an image file, being the primary item and then having colour count for more than size.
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
	return []int{
		one(s.NbFrames() != 1),
		one(isImageFile && isPrimary),
		one(isImageFile && hasColour),
		parameters.Width() * parameters.Height(),
	}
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
	parameters := d.stream.CodecParameters()
	flags := d.format.InputFormat().Flags()
	s := &Stream{
		StreamFacts: ffmpeg.DescribeStream(d.stream),
		Parameters:  astiav.AllocCodecParameters(),
		DecoderKey:  ffmpeg.DecoderKey(d.stream),
		TimeBase:    d.stream.TimeBase(),
		Aspect:      d.stream.SampleAspectRatio(),
		Container:   d.formatName(),
		Codec:       parameters.CodecID().Name(),
		Profile:     parameters.ProfileName(),
		Index:       d.stream.Index(),
		Frames:      int(d.stream.NbFrames()),
		BitRate:     parameters.BitRate(),
		Version:     version,
		IsWeb:       d.connection.Web != nil,
		IsImage:     d.isImage(),
		IsUntimed:   flags.Has(astiav.IOFormatFlagNotimestamps),
		IsBroadcast: flags.Has(astiav.IOFormatFlagTsDiscont),
		IsOneFile:   !d.IsPlaylist() && d.formatName() != "concat" && d.input.sequence == nil,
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
		s.Rate = ffmpeg.Rational(cmp.Or(d.input.options.FrameRate, defaultFrameRate))
		s.Container = "sequence"
		s.TimeBase = s.Rate.Invert()
		s.IsUntimed = true
		s.IsStill = len(pictures) == 1
		s.Frames = len(pictures)
		s.Duration = s.Span(int64(len(pictures)))
	}
	s.Timecode = ffmpeg.ParseTimecode(d.timecode(), s.Rate)
	return parameters.Copy(s.Parameters)
}

const defaultFrameRate = 25

func (d *Demuxer) frameRate() astiav.Rational {
	guessed := d.format.GuessFrameRate(d.stream, nil)
	average := d.stream.AvgFrameRate()
	// With too few frames for an average, FFmpeg's guess for H.264 and MPEG-2 is the rate of fields.
	isFieldRate := average.Num() == 0 && guessed.Float64() == 2*d.Stream.CodedRate.Float64()
	if d.Stream.IsUntimed || isFieldRate {
		guessed = d.Stream.CodedRate
	}
	for _, rate := range []astiav.Rational{guessed, average} {
		// A rate of 1000 or more is really the time base, which FFmpeg falls back on.
		if rate.Num() > 0 && rate.Den() > 0 && rate.Float64() < 1000 {
			return rate
		}
	}
	return astiav.NewRational(defaultFrameRate, 1)
}

func (d *Demuxer) timecode() string {
	text := cmp.Or(tag(d.stream.Metadata(), "timecode"), tag(d.format.Metadata(), "timecode"))
	for _, stream := range d.format.Streams() {
		text = cmp.Or(text, tag(stream.Metadata(), "timecode"))
	}
	return text
}
