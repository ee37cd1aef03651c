package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	networkTimeout = 10 * time.Second
	// mostBadReads in a row end an input whose demuxer never finds its way again.
	mostBadReads = 100
)

// textFormats are demuxers that would draw any text file as a picture.
var textFormats = []string{"tty", "bin", "xbin", "adf", "idf"}

// demuxer gives the packets of one video stream.
type demuxer struct {
	ctx      context.Context
	location *location
	format   *astiav.FormatContext
	stream   *astiav.Stream
	facts    ffmpeg.StreamFacts
	notes    ffmpeg.Notes
	damaged  func(string)
	cleanup  []func()

	// packets counts those before the next one to be read.
	packets int
}

func openDemuxer(ctx context.Context, l *location, streamIndex *int, damaged func(string)) (*demuxer, error) {
	d := &demuxer{ctx: ctx, location: l, format: astiav.AllocFormatContext(), damaged: damaged}
	d.notes = ffmpeg.WatchFormat(d.format)
	d.obeyContext()
	if err := d.open(streamIndex); err != nil {
		defer d.close()
		return nil, cmp.Or(context.Cause(ctx), l.failure, err)
	}
	return d, nil
}

func (d *demuxer) obeyContext() {
	interrupter := astiav.NewIOInterrupter()
	d.format.SetIOInterrupter(interrupter)
	stop := context.AfterFunc(d.ctx, interrupter.Interrupt)
	d.cleanup = append(d.cleanup, func() {
		stop()
		interrupter.Free()
	})
}

func (d *demuxer) open(streamIndex *int) error {
	// A name is only a name, never a pattern of images.
	settings := map[string]string{"pattern_type": "none", "protocol_whitelist": "file,crypto,data"}
	if d.location.reader != nil {
		pb, err := d.location.newIO()
		if err != nil {
			return err
		}
		d.cleanup = append(d.cleanup, pb.Free)
		d.format.SetPb(pb)
	} else if !strings.HasPrefix(d.location.url, "file:") {
		settings["protocol_whitelist"] = "http,https,tcp,tls,crypto,data,httpproxy"
		settings["rw_timeout"] = strconv.FormatInt(networkTimeout.Microseconds(), 10)
	}
	options := ffmpeg.Options(settings)
	defer options.Free()
	err := d.format.OpenInput(d.location.url, nil, options)
	if err == nil && slices.Contains(textFormats, d.format.InputFormat().Name()) ||
		errors.Is(err, astiav.ErrInvaliddata) && slices.Contains([]string{".txt", ".jsonl"}, filepath.Ext(d.location.url)) {
		return fmt.Errorf("%w: it is text (for a list of inputs, put @ before its name)", ErrNoVideo)
	}
	if err != nil {
		return fmt.Errorf("cannot be opened: %w", d.notes.Explain(err))
	}
	if err := d.findStreamInfo(); err != nil {
		return err
	}
	if d.stream, err = d.chooseStream(streamIndex); err != nil {
		return err
	}
	parameters := d.stream.CodecParameters()
	if err := checkSize(parameters.Width(), parameters.Height()); err != nil {
		return err
	}
	if streamIndex == nil && ffmpeg.IsTile(d.format, d.stream) {
		return errors.New("pictures made of tiles, as in HEIC photos, are not supported: convert it to JPEG or PNG")
	}
	for _, stream := range d.format.Streams() {
		if stream.Index() != d.stream.Index() {
			stream.SetDiscard(astiav.DiscardAll)
		}
	}
	d.facts = ffmpeg.DescribeStream(d.stream)
	return nil
}

func (d *demuxer) findStreamInfo() error {
	d.notes.Take() // complaints about a header that could be read are not damage
	if err := ffmpeg.FindStreamInfo(d.format, maxPixels); err != nil {
		return fmt.Errorf("cannot be read: %w", d.notes.Explain(err))
	}
	return nil
}

func checkSize(width, height int) error {
	if max(width, height) > interop.MaxSide || width*height > maxPixels {
		return fmt.Errorf("%dx%d is too large: %w", width, height, ErrTooLarge)
	}
	return nil
}

func (d *demuxer) chooseStream(index *int) (*astiav.Stream, error) {
	videos := slices.DeleteFunc(d.format.Streams(), func(s *astiav.Stream) bool {
		return s.CodecParameters().MediaType() != astiav.MediaTypeVideo || index != nil && s.Index() != *index ||
			index == nil && s.DispositionFlags().Has(astiav.DispositionFlagAttachedPic)
	})
	switch {
	case len(videos) == 0 && index != nil:
		return nil, fmt.Errorf("%w at index %d, among %d streams", ErrNoVideo, *index, d.format.NbStreams())
	case len(videos) == 0:
		return nil, ErrNoVideo
	}
	area := func(s *astiav.Stream) int { return s.CodecParameters().Width() * s.CodecParameters().Height() }
	return slices.MaxFunc(videos, func(a, b *astiav.Stream) int { return area(a) - area(b) }), nil
}

// read returns the next packet, which the caller frees, or io.EOF.
func (d *demuxer) read() (*astiav.Packet, error) {
	packet := astiav.AllocPacket()
	for bad := 0; bad < mostBadReads; packet.Unref() {
		err := d.format.ReadFrame(packet)
		if failure := cmp.Or(context.Cause(d.ctx), d.readerFailure(err)); failure != nil {
			packet.Free()
			return nil, failure
		}
		if message := d.notes.Take(); message != "" {
			d.damaged(message)
		}
		switch {
		case err == nil && packet.StreamIndex() == d.stream.Index():
			d.packets++
			if packet.Flags().Has(astiav.PacketFlagCorrupt) {
				d.damaged("a packet is incomplete or corrupt")
			}
			return packet, nil
		case err == nil:
		case errors.Is(err, astiav.ErrEof):
			bad = mostBadReads
		case errors.Is(err, astiav.ErrInvaliddata), errors.Is(err, astiav.ErrEagain):
			d.damaged(err.Error())
			bad++
		case d.endsShort(err):
			d.damaged("the file ends early")
			bad = mostBadReads
		default:
			packet.Free()
			return nil, fmt.Errorf("reading: %w", err)
		}
	}
	packet.Free()
	if d.isMP4() && d.packets < ffmpeg.IndexLength(d.stream) {
		d.damaged(fmt.Sprintf("the file ends after %d of the %d packets in its index", d.packets, ffmpeg.IndexLength(d.stream)))
	}
	return nil, io.EOF
}

// readerFailure waits for FFmpeg to fail too, since it may still hold good bytes from before.
func (d *demuxer) readerFailure(err error) error {
	if err == nil {
		return nil
	}
	return d.location.failure
}

// endsShort tells a demuxer's complaint about the bytes from a failure to get them.
func (d *demuxer) endsShort(err error) bool {
	return !errors.Is(err, astiav.Error(-int(syscall.ENOMEM))) && !ffmpeg.ReadFailed(d.format)
}

func (d *demuxer) isMP4() bool { return strings.HasPrefix(d.format.InputFormat().Name(), "mov,") }

func (d *demuxer) isImage() bool {
	name := d.format.InputFormat().Name()
	return name == "image2" || strings.HasSuffix(name, "_pipe")
}

// untimed reports a bare bitstream, whose timestamps FFmpeg has made up.
func (d *demuxer) untimed() bool {
	return d.format.InputFormat().Flags().Has(astiav.IOFormatFlagNotimestamps)
}

func (d *demuxer) frameRate() astiav.Rational {
	rates := []astiav.Rational{d.format.GuessFrameRate(d.stream, nil), d.stream.AvgFrameRate()}
	if d.untimed() {
		rates = []astiav.Rational{d.facts.CodedRate, d.stream.AvgFrameRate()}
	}
	for _, rate := range rates {
		// A rate of 1000 or more is the time base, showing through.
		if rate.Num() > 0 && rate.Den() > 0 && rate.Float64() < 1000 {
			return rate
		}
	}
	return astiav.NewRational(25, 1)
}

func (d *demuxer) timecode() string {
	all := []*astiav.Dictionary{d.stream.Metadata(), d.format.Metadata()}
	for _, stream := range d.format.Streams() {
		all = append(all, stream.Metadata())
	}
	for _, metadata := range all {
		if metadata == nil {
			continue
		}
		if entry := metadata.Get("timecode", nil, 0); entry != nil {
			return entry.Value()
		}
	}
	return ""
}

func (d *demuxer) close() {
	d.format.CloseInput()
	d.notes.Free()
	for _, cleanup := range d.cleanup {
		cleanup()
	}
}
