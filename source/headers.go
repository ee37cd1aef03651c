package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// textFormats are demuxers that would draw any text file as a picture.
var textFormats = []string{"tty", "bin", "xbin", "adf", "idf"}

// openDemuxer reads an input's headers. A remote one has until the limit to answer.
func (r *Reader) openDemuxer(limit time.Duration) (*demuxer, error) {
	d := &demuxer{location: r.location, format: astiav.AllocFormatContext(), interrupter: astiav.NewIOInterrupter(), damaged: r.noteDamage}
	d.ctx, d.cancel = context.WithCancelCause(r.ctx)
	d.notes = ffmpeg.WatchFormat(d.format)
	d.format.SetIOInterrupter(d.interrupter)
	context.AfterFunc(d.ctx, d.interrupter.Interrupt)
	start := time.Now()
	err := d.open(r.config, limit)
	if err == nil {
		return d, nil
	}
	defer d.close()
	if err = cmp.Or(d.notes.TakeLoss(true), err); d.location.remote != nil {
		err = d.location.remote.sortFailure(err, time.Since(start))
	}
	return nil, cmp.Or(context.Cause(r.ctx), d.location.failure, err)
}

func (d *demuxer) open(config Config, limit time.Duration) (err error) {
	start, l := time.Now(), d.location
	if err := d.openInput(config, start, limit); err != nil {
		return err
	}
	live := l.live != nil && *l.live || l.live == nil && d.seemsEndless()
	if l.opening.waited(time.Since(start)); !live || d.isPlaylist() {
		l.beFullyPatient()
	}
	if d.location.remote != nil && d.isMP4() && ffmpeg.IsPastItsData(d.format) {
		return hopeless{errors.New("this MP4 has its index last, and the server does not take ranges: download it first")}
	}
	if l.remote != nil && !live {
		d.downloadBytes = ffmpeg.Size(d.format)
	}
	if err := d.findStreamInfo(live, start, config.timeout()); err != nil {
		return err
	}
	if d.stream, err = d.chooseStream(config.Stream); err != nil {
		return err
	}
	parameters := d.stream.CodecParameters()
	if err := checkSize(parameters.Width(), parameters.Height()); err != nil {
		return err
	}
	if config.Stream == nil && ffmpeg.IsTile(d.format, d.stream) {
		return errors.New("pictures made of tiles, as in HEIC photos, are not supported: convert it to JPEG or PNG")
	}
	for _, stream := range d.format.Streams() {
		if stream.Index() != d.stream.Index() {
			stream.SetDiscard(astiav.DiscardAll)
		}
	}
	d.parameters, d.facts, l.live = astiav.AllocCodecParameters(), ffmpeg.DescribeStream(d.stream), &live
	d.timeBase, d.rate, d.aspect = d.stream.TimeBase(), d.frameRate(), d.stream.SampleAspectRatio()
	d.info, d.decoderKey, d.cleanup = d.describe(), ffmpeg.DecoderKey(d.stream), append(d.cleanup, d.parameters.Free)
	d.finite = l.remote == nil || l.remote.isWeb() && !d.seemsEndless()
	d.needsPacing = d.isPlaylist() || d.finite && (l.reader == nil || l.seeker != nil)
	return parameters.Copy(d.parameters)
}

func (d *demuxer) openInput(config Config, start time.Time, limit time.Duration) (err error) {
	// A name is only a name, never a pattern of images. Bytes from a reader may name no file.
	settings := map[string]string{"pattern_type": "none", "protocol_whitelist": "file,crypto,data"}
	var format *astiav.InputFormat
	switch l := d.location; {
	case l.reader != nil:
		pb, err := l.newIO()
		if err != nil {
			return err
		}
		d.cleanup, settings["protocol_whitelist"] = append(d.cleanup, pb.Free), "data"
		d.format.SetPb(pb)
	case l.remote != nil:
		var own map[string]string
		if own, format, err = l.remote.prepare(config); err != nil {
			return err
		}
		if maps.Copy(settings, own); !config.Insecure {
			d.notes.VerifyServers(settings)
		}
	}
	if d.isCamera() { // a blocked read of one cannot be interrupted
		d.format.SetFlags(d.format.Flags().Add(astiav.FormatContextFlagNonblock))
	}
	err = d.call(start, limit, func() error {
		options := ffmpeg.Options(settings)
		defer options.Free()
		return d.notes.During(func() error { return d.format.OpenInput(d.location.url, format, options) })
	})
	if err == nil && slices.Contains(textFormats, d.format.InputFormat().Name()) ||
		errors.Is(err, astiav.ErrInvaliddata) && slices.Contains([]string{".txt", ".jsonl"}, filepath.Ext(d.location.url)) {
		return fmt.Errorf("%w: it is text (for a list of inputs, put @ before its name)", ErrNoVideo)
	}
	if err != nil && d.location.remote == nil && rawExtension.MatchString(d.location.url) {
		return fmt.Errorf("cannot be opened (if it is raw frames, give --raw FORMAT:WxH): %w", d.explain(err))
	}
	if err != nil {
		return fmt.Errorf("cannot be opened: %w", d.explain(err))
	}
	return nil
}

// seemsEndless guesses from what a web server has sent so far.
func (d *demuxer) seemsEndless() bool {
	switch {
	case d.isPlaylist():
		return d.format.Duration() <= 0
	case d.format.InputFormat().Name() == "mpjpeg":
		return true
	}
	return !d.isImage() && d.format.Duration() <= 0 && ffmpeg.Size(d.format) <= 0 &&
		!slices.ContainsFunc(d.format.Streams(), func(s *astiav.Stream) bool { return s.NbFrames() > 0 })
}

func (d *demuxer) findStreamInfo(live bool, start time.Time, limit time.Duration) error {
	d.notes.Take() // complaints about a header that could be read are not damage
	switch {
	case d.isCamera():
		return nil
	case live && d.format.NbStreams() > 0 && !d.isPlaylist():
		// What is probed is late, and the decoder finds all that matters by itself.
		ffmpeg.LimitProbing(d.format, 200*time.Millisecond)
	case live:
		ffmpeg.LimitProbing(d.format, time.Second)
	}
	if err := d.call(start, limit, func() error { return ffmpeg.FindStreamInfo(d.format, maxPixels) }); err != nil {
		return fmt.Errorf("cannot be read: %w", d.explain(err))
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
