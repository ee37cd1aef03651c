package demux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// textFormats lists FFmpeg's demuxers that would render any text file as a picture.
var textFormats = []string{"tty", "bin", "xbin", "adf", "idf"}

var errIndexLast = errors.New("this MP4 has its index last, and cannot be read from a stream: download it first")

// Open reads an input's headers. A remote input must answer within the limit. The caller must close the demuxer.
func (in *Input) Open(ctx context.Context, limit time.Duration) (*Demuxer, error) {
	d, err := in.open(ctx, limit)
	if errors.Is(err, errIndexLast) && in.Remote.IsWeb() && !in.SeeksByRereading {
		in.SeeksByRereading = true
		return in.open(ctx, limit)
	}
	return d, err
}

func (in *Input) open(ctx context.Context, limit time.Duration) (*Demuxer, error) {
	d := &Demuxer{input: in, format: astiav.AllocFormatContext(), interrupter: astiav.NewIOInterrupter()}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	d.notes = ffmpeg.WatchFormat(d.format)
	d.format.SetIOInterrupter(d.interrupter)
	context.AfterFunc(d.ctx, d.interrupter.Interrupt)
	// The read timeout starts over, because the previous connection may have timed out only because the camera became
	// slower.
	in.reading.needed = minReadsToAdapt
	start := time.Now()
	err := d.open(start, limit)
	if err == nil {
		return d, nil
	}
	defer d.Close()
	if d.connection != nil {
		err = cmp.Or(d.connection.Failure(), d.connection.TakeLoss(true), err)
	}
	if in.Remote != nil {
		err = in.Remote.Classify(err, time.Since(start))
	}
	if d.connection != nil && d.connection.IsFinished() && !in.IsLivenessKnown() {
		err = avio.Permanent{Err: err}
	}
	return nil, cmp.Or(context.Cause(ctx), err)
}

func (d *Demuxer) open(start time.Time, limit time.Duration) (err error) {
	in := d.input
	version := in.FileVersion()
	if d.connection, err = in.Connect(d.ctx, in.IsLive()); err != nil {
		return fmt.Errorf("cannot be opened: %w", err)
	}
	answer := d.connection.Web
	if answer != nil {
		version = answer.Version
		d.isDownload = answer.Size >= 0 && !d.connection.IsPlaylist && !in.IsLive()
	}
	if err := d.openInput(start, limit); err != nil {
		return err
	}
	in.opening.waited(time.Since(start))
	endless := in.Remote != nil && (answer == nil || d.seemsEndless())
	live := in.IsLive() || !in.IsLivenessKnown() && endless
	if !live || d.IsPlaylist() {
		in.useFixedTimeouts()
	}
	if in.Remote != nil && d.isMP4() && ffmpeg.MoovFollowsData(d.format) {
		return avio.Permanent{Err: errIndexLast}
	}
	d.isDownload = answer != nil && !live && (!endless || !d.IsPlaylist())
	if !live { // retries may have used up the time for opening
		start = time.Now()
	}
	if err := d.findStreamInfo(live, start); err != nil {
		return err
	}
	if err := d.chooseStream(version); err != nil {
		return err
	}
	if endless && live && d.MayBeSlowFile() && !in.paced {
		d.isDownload = !in.IsLive() // a download waits out a pause, instead of timing out
		in.paced = d.comesInRealTime()
		endless = in.paced
		live = in.paced || in.IsLive()
		d.isDownload = !live
	}
	if live {
		d.connection.SetLive()
	}
	in.live = &live
	d.IsFinite = !endless
	return nil
}

func (d *Demuxer) openInput(start time.Time, limit time.Duration) error {
	c := d.connection
	c.Attach(d.format)
	if d.input.Remote.IsCamera() { // a blocking read of a V4L2 device cannot be interrupted
		d.format.SetFlags(d.format.Flags().Add(astiav.FormatContextFlagNonblock))
	}
	err := d.call(start, limit, func() error {
		options := ffmpeg.Options(c.Settings)
		defer options.Free()
		return d.notes.During(func() error { return d.format.OpenInput(c.URL, c.Format, options) })
	})
	isList := slices.Contains([]string{".txt", ".jsonl", ".csv", ".tsv"}, filepath.Ext(c.URL))
	isRenderedText := err == nil && slices.Contains(textFormats, d.formatName())
	switch {
	case isRenderedText, isList && errors.Is(err, astiav.ErrInvaliddata):
		return fmt.Errorf("%w: it is text (for a list of inputs, put @ before its name)", ErrNoVideo)
	case err != nil && d.input.Remote == nil && avio.RawExtension.MatchString(c.URL):
		return option.Errorf(option.Raw,
			"cannot be opened (if it is raw frames, give %s): %w", option.Raw.With("FORMAT:WxH"), d.explain(err))
	case err != nil:
		return fmt.Errorf("cannot be opened: %w", d.explain(err))
	}
	return nil
}

func (d *Demuxer) findStreamInfo(live bool, start time.Time) error {
	d.notes.Take() // FFmpeg's warnings about a header that it could read are not damage
	switch {
	case d.input.Remote.IsCamera():
		return nil
	case live && d.format.NbStreams() > 0 && !d.IsPlaylist():
		// Packets that are read for probing arrive late, and the decoder finds the parameters that matter by itself.
		ffmpeg.LimitProbing(d.format, 200*time.Millisecond)
	case live:
		ffmpeg.LimitProbing(d.format, time.Second)
	}
	probe := func() error { return ffmpeg.FindStreamInfo(d.format, MaxPixels) }
	if err := d.call(start, d.input.Timeout(), probe); err != nil {
		return fmt.Errorf("cannot be read: %w", d.explain(err))
	}
	return nil
}

// explain adds FFmpeg's logged message to an error. If the demuxer was interrupted, it returns the cause instead.
func (d *Demuxer) explain(err error) error { return cmp.Or(context.Cause(d.ctx), d.notes.Explain(err)) }
