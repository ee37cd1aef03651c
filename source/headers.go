package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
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
	if d.connection != nil {
		err = cmp.Or(d.connection.Failure(), d.connection.TakeLoss(true), err)
	}
	if remote := d.location.Remote; remote != nil {
		err = remote.Classify(err, time.Since(start))
	}
	if d.connection != nil && d.connection.IsFinished() && d.location.live == nil {
		err = avio.Permanent{Err: err}
	}
	return nil, cmp.Or(context.Cause(r.ctx), err)
}

func (d *demuxer) open(config Config, limit time.Duration) (err error) {
	start, l := time.Now(), d.location
	if d.connection, err = l.Connect(d.ctx, l.isLive()); err != nil {
		return fmt.Errorf("cannot be opened: %w", err)
	}
	answer := d.connection.Web
	d.isDownload = answer != nil && answer.Size >= 0 && !d.connection.IsPlaylist && !l.isLive()
	if err := d.openInput(start, limit); err != nil {
		return err
	}
	endless := l.Remote != nil && (answer == nil || d.seemsEndless())
	live := l.isLive() || l.live == nil && endless
	if l.opening.waited(time.Since(start)); !live || d.isPlaylist() {
		l.beFullyPatient()
	}
	if l.Remote != nil && d.isMP4() && ffmpeg.IsPastItsData(d.format) {
		return avio.Permanent{Err: errors.New("this MP4 has its index last, and the server does not take ranges: download it first")}
	}
	d.isDownload = answer != nil && !live && (!endless || !d.isPlaylist())
	if err := d.findStreamInfo(live, start, config.timeout()); err != nil {
		return err
	}
	if err := d.useStream(config); err != nil {
		return err
	}
	if endless && live && answer != nil && !d.isPlaylist() && !d.isMultipart() && !l.paced {
		l.paced = d.comesInRealTime()
		endless, live = l.paced, l.paced || l.isLive()
		d.isDownload = !live
	}
	if l.live = &live; live {
		d.connection.SetLive()
	}
	d.finite = !endless
	d.needsPacing = d.isPlaylist() || d.finite && !l.IsPipe()
	return nil
}

func (d *demuxer) useStream(config Config) (err error) {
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
	d.parameters, d.facts = astiav.AllocCodecParameters(), ffmpeg.DescribeStream(d.stream)
	d.timeBase, d.rate, d.aspect = d.stream.TimeBase(), d.frameRate(), d.stream.SampleAspectRatio()
	d.info, d.decoderKey, d.cleanup = d.describe(), ffmpeg.DecoderKey(d.stream), append(d.cleanup, d.parameters.Free)
	return parameters.Copy(d.parameters)
}

func (d *demuxer) openInput(start time.Time, limit time.Duration) (err error) {
	c := d.connection
	c.Attach(d.format)
	if d.isCamera() { // a blocked read of one cannot be interrupted
		d.format.SetFlags(d.format.Flags().Add(astiav.FormatContextFlagNonblock))
	}
	err = d.call(start, limit, func() error {
		options := ffmpeg.Options(c.Settings)
		defer options.Free()
		return d.notes.During(func() error { return d.format.OpenInput(c.URL, c.Format, options) })
	})
	if err == nil && slices.Contains(textFormats, d.format.InputFormat().Name()) ||
		errors.Is(err, astiav.ErrInvaliddata) && slices.Contains([]string{".txt", ".jsonl"}, filepath.Ext(c.URL)) {
		return fmt.Errorf("%w: it is text (for a list of inputs, put @ before its name)", ErrNoVideo)
	}
	if err != nil && d.location.Remote == nil && rawExtension.MatchString(c.URL) {
		return fmt.Errorf("cannot be opened (if it is raw frames, give --raw FORMAT:WxH): %w", d.explain(err))
	}
	if err != nil {
		return fmt.Errorf("cannot be opened: %w", d.explain(err))
	}
	return nil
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
