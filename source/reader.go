package source

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// Reader gives one input's selected frames. It is for one goroutine; the frames may go to any.
type Reader struct {
	// OnChange, if set before Frames, hears each fault that a live input will be retried after, and nil when its pictures
	// start to flow. It runs on the goroutine of the loop.
	OnChange func(error)

	ctx      context.Context
	opener   Opener
	name     string
	config   Config
	target   *compute.Device
	location *location
	// An open reader has one of demuxer and feed, unless it is live and between connections.
	demuxer  *demuxer
	feed     *feed
	hardware *hardware
	// producer, if not nil, is the lane whose picture is being given.
	producer *hardware
	// maySplit is set if the input is worth several decoders, whose pictures take about frameBytes each.
	maySplit   bool
	frameBytes int
	// work and selected estimate the pictures to decode and to give.
	work, selected int
	// helped is set while a helper has the whole input.
	helped   bool
	repacker repacker
	timecode *ffmpeg.Timecode
	// counted is the selector of the pass that counted the frames, for Selection.Count.
	counted *selector

	live bool
	// firstFault is why a live input did not open.
	firstFault error

	route    Route
	damage   error
	warnings []string
	used     bool
}

// Open reads an input's headers. The context governs the reader's whole life. Errors do not repeat the input's name.
//
// A live input that is down still opens, and Frames waits for it. So does a web address that may be one. If that
// proves to be a file, it is read as a file, and Info no longer calls it live.
//
// An Input.Reader that cannot seek is read by a goroutine of its own, which ends when its current Read returns.
func (o *Opener) Open(ctx context.Context, in Input) (_ *Reader, err error) {
	r := &Reader{ctx: ctx, opener: *o, name: in.Source(), target: o.target, live: o.config.calledLive()}
	if r.config, err = o.config.For(in); err != nil {
		return nil, err
	}
	o.engines.coming.Add(1)
	defer o.engines.coming.Add(-1)
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if in.OwnFrames != nil || r.config.Raw != nil {
		return r, r.openFeed(ctx, in)
	}
	if r.location, err = locate(ctx, in, r.config); err != nil {
		return nil, err
	}
	if r.config.Count > 0 {
		if err := r.countFrames(); err != nil {
			return nil, err
		}
	}
	switch err := r.connect(r.config.timeout()); {
	case err == nil:
		r.live = *r.location.live
		return r, r.chooseDecoder()
	case r.waitsFor(err):
		r.live, r.firstFault = true, err
		return r, nil
	default:
		return nil, err
	}
}

func (r *Reader) connect(limit time.Duration) (err error) {
	if r.demuxer == nil {
		r.demuxer, err = r.openDemuxer(limit)
	}
	if err == nil {
		r.timecode = ffmpeg.ParseTimecode(r.demuxer.timecode(), r.demuxer.rate)
	}
	return err
}

func (r *Reader) disconnect() {
	if r.hardware != nil {
		r.opener.engines.readers.Add(-1)
		r.opener.shelf.put(r.hardware)
	}
	if r.helped {
		r.dismissHelper()
	}
	if r.demuxer != nil {
		r.demuxer.close()
	}
	r.hardware, r.demuxer, r.helped = nil, nil, false
}

// countFrames makes a pass of its own, which decodes only where packets cannot be told to be pictures. It leaves the
// reader its demuxer, if that can start again.
func (r *Reader) countFrames() error {
	if l := r.location; l.IsPipe() || l.isLive() {
		return errNoCount
	}
	d, err := r.openDemuxer(r.config.timeout())
	if err != nil {
		return err
	}
	if r.demuxer = d; *r.location.live {
		return errNoCount
	}
	d.startTape()
	p := r.newPass(d, Selection{Start: r.config.Start, End: r.config.End}, nil)
	p.selector.counting, r.counted = true, p.selector
	if err = p.run(true); !d.rewind() {
		r.disconnect()
	}
	return err
}

var errConsumerLeft = errors.New("the consumer left")

// Frames yields the selected frames in order, each the consumer's to release. An error comes last.
// It can be ranged over once.
//
// A live input is opened again after each fault. If the loop is slower than the stream, it skips to keyframes.
func (r *Reader) Frames() iter.Seq2[*interop.Frame, error] {
	return func(yield func(*interop.Frame, error) bool) {
		var err error
		used, left := r.used, false
		give := func(frame *interop.Frame, _ error) bool {
			left = !yield(frame, nil)
			return !left
		}
		switch r.used = true; {
		case used:
			err = errors.New("the reader is closed or has been read")
		case r.feed != nil:
			err = r.runFeed(give)
		case r.live:
			err = r.runLive(give)
		default:
			err = r.runDecoder(give)
		}
		if err != nil && !left {
			yield(nil, err)
		}
	}
}

func (r *Reader) runDecoder(yield func(*interop.Frame, error) bool) error {
	var handedOn time.Time
	p := r.newPass(r.demuxer, r.config.Selection, func(decoded *astiav.Frame, stamp interop.Stamp, repeats int) error {
		stamp.Source, stamp.Timecode = r.name, r.timecode.At(stamp.Number)
		if answer := r.demuxer.connection.Web; answer != nil {
			stamp.Version = answer.Version
		}
		frame, err := r.wrap(decoded, stamp)
		if err != nil {
			return err
		}
		defer frame.Release()
		made := time.Now()
		if err = repeat(frame, repeats, yield); r.hardware != nil && !handedOn.IsZero() {
			r.opener.engines.demand.note(made.Sub(handedOn), time.Since(made))
		}
		handedOn = time.Now()
		return err
	})
	p.decoder.hardware = r.hardware
	if r.counted != nil {
		p.selector.spread(r.counted)
	}
	if err := p.run(r.config.skips() || r.maySplit); err != nil {
		return err
	}
	return p.verdict()
}

func repeat(frame *interop.Frame, times int, yield func(*interop.Frame, error) bool) error {
	for range times {
		if !yield(frame.Retain(), nil) {
			return errConsumerLeft
		}
	}
	return nil
}

// noteDamage keeps the first damage, which is likely the cause of the rest.
func (r *Reader) noteDamage(what string) {
	if r.damage == nil {
		r.damage = fmt.Errorf("%w: %s", ErrDamaged, what)
	}
}

func (r *Reader) strictDamage() error {
	if r.config.Strict {
		return r.damage
	}
	return nil
}

func (r *Reader) warn(what string) {
	if !slices.Contains(r.warnings, what) {
		r.warnings = append(r.warnings, what)
	}
}

// Route returns the way that frames have taken. Whether hardware takes a stream is known by its first frame.
func (r *Reader) Route() Route { return r.route }

// Damage returns the first damage met so far, or nil.
func (r *Reader) Damage() error { return r.damage }

// Warnings returns what could only be approximated so far, such as a rotation that is not a quarter turn.
func (r *Reader) Warnings() []string { return r.warnings }

// Close frees the reader. Its frames stay valid. Close may be repeated.
func (r *Reader) Close() {
	r.repacker.close()
	r.disconnect()
	if r.location != nil {
		r.location.Close()
	}
	r.feed, r.location, r.used = nil, nil, true
}
