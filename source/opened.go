package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// opened is what a [Reader] and a [Video] share: an input, its route, and what has gone wrong with it.
type opened struct {
	opener *Opener
	name   string
	config Config
	// input is nil for a caller's own frames, and stream also for raw ones and before a live input has answered.
	input    *demux.Input
	stream   *demux.Stream
	repacker decode.Repacker

	route  Route
	damage error
	// firstFailure is why the first packet that did not decode did not.
	firstFailure error
	warnings     []string
}

func (o *Opener) newOpened(in Input) (_ opened, err error) {
	config, err := o.config.For(in)
	return opened{opener: o, name: in.Source(), config: config}, err
}

func (c Config) locate(ctx context.Context, in Input) (*demux.Input, error) {
	options := demux.Options{
		Stream: c.Stream, Live: c.Live, Timeout: c.Timeout, Insecure: c.Insecure,
		RTSPTransport: string(cmp.Or(c.RTSPTransport, TCP)), FrameRate: c.FrameRate,
	}
	switch {
	case in.ReaderAt != nil && in.Size <= 0:
		return nil, fmt.Errorf("%w: its size is %d", avio.ErrEmpty, in.Size)
	case in.ReaderAt != nil:
		return demux.At(avio.LocateReaderAt(in.ReaderAt, in.Size), options), nil
	case in.Reader == nil:
		return demux.Locate(ctx, in.Path, options)
	}
	location, err := avio.LocateReader(ctx, in.Reader)
	if err != nil {
		return nil, err
	}
	return demux.At(location, options), nil
}

// openSession sets the route that the stream's pictures are expected to take.
func (o *opened) openSession(request schedule.Request) (*schedule.Session, error) {
	opener, stream := o.opener, o.stream
	o.route = Route{Decoder: Software, Transfer: opener.target.Reach(nil), Device: opener.target.Traits().Name, Reasons: slices.Clone(opener.reasons)}
	isNamed := o.config.Decoder.kind() == opener.kind
	switch {
	case opener.kind == Software:
	case !isNamed && (stream.IsImage || stream.Codec == "mjpeg"):
		o.route.Reasons = append(o.route.Reasons, string(opener.kind)+": images and JPEG video are decoded in software")
	case decode.CodecFor(stream.Parameters.CodecID(), hardwareKinds[opener.kind]) != nil:
		request.OnHardware = true
	case isNamed:
		return nil, fmt.Errorf("decoder %s: it does not decode %s", opener.kind, stream.Codec)
	default:
		o.fallBack("it does not decode " + stream.Codec)
	}
	request.Stream = stream
	session := opener.pool.Open(request)
	if session.OnGPU() {
		o.route.Decoder, o.route.Transfer = opener.kind, opener.transfer
	}
	o.route.SpareCores = session.UsedSpareCores()
	return session, nil
}

// fallBack notes why the stream has left the hardware, if there is a reason.
func (o *opened) fallBack(reason string) {
	if reason != "" && !o.route.Fallback {
		o.route.Decoder, o.route.Transfer, o.route.Way, o.route.Fallback = Software, o.opener.target.Reach(nil), "", true
		o.route.Reasons = append(o.route.Reasons, fmt.Sprintf("%s: %s", o.opener.kind, reason))
	}
}

// noteDecodedThrough says in the route why the stream cannot be seeked.
func (o *opened) noteDecodedThrough(reason string) {
	if !o.route.DecodedThrough && !o.stream.IsStill {
		o.route.DecodedThrough = true
		o.route.Reasons = slices.Insert(o.route.Reasons, 0, "it is decoded from its start, since "+reason)
	}
}

// noteEntry is given the furthest frame that a reading has skipped to.
func (o *opened) noteEntry(last index.Frame) {
	const worthTelling = 50
	if last.Entry == 0 && last.Number >= worthTelling {
		o.noteDecodedThrough(fmt.Sprintf("frames 1 to %d hold no random access point", last.Number))
	}
}

// noteDamage keeps the first damage, which is likely the cause of the rest. It does nothing for "".
func (o *opened) noteDamage(what string) {
	if o.damage == nil && what != "" {
		o.damage = fmt.Errorf("%w: %s", ErrDamaged, what)
	}
}

// noteIndexedDamage tells of what indexing found, if that lies before the furthest frame that has been looked at.
func (o *opened) noteIndexedDamage(x *index.Index, last index.Frame) {
	if last.IsLast || x.DamageUnit <= last.LastUnit {
		o.noteDamage(x.Damage)
	}
}

// noteOutput takes in the damage that an output tells of.
func (o *opened) noteOutput(out schedule.Output) {
	switch {
	case out.Damage != nil:
		o.firstFailure = cmp.Or(o.firstFailure, out.Damage)
		o.noteDamage(out.Damage.Error())
	case out.Picture == nil:
		o.noteDamage(fmt.Sprintf("the picture at %.3f s did not decode", out.Time.Seconds()))
	case out.Picture.Damaged:
		o.noteDamage(fmt.Sprintf("the picture at %.3f s has errors", out.Time.Seconds()))
	}
}

func (o *opened) strictDamage() error {
	if o.config.Strict {
		return o.damage
	}
	return nil
}

func (o *opened) nothingDecodes() error {
	return fmt.Errorf("no picture could be decoded: %w", cmp.Or(o.firstFailure, o.damage, errors.New("the video stream is empty")))
}

func (o *opened) warn(what string) {
	if !slices.Contains(o.warnings, what) {
		o.warnings = append(o.warnings, what)
	}
}

// stampOf returns what results say of a frame.
func (o *opened) stampOf(f index.Frame) interop.Stamp {
	stamp := interop.Stamp{
		Source: o.name, Number: f.Number, Time: f.Time, PTS: f.PTS, HasPTS: f.HasPTS, Keyframe: f.Key, Timecode: o.stream.Timecode.At(f.Number),
	}
	if o.stream.IsWeb {
		stamp.Version = o.stream.Version
	}
	return stamp
}

// wrap makes a frame that owns the picture, also when it fails.
func (o *opened) wrap(picture *decode.Picture, stamp interop.Stamp, session *schedule.Session) (*interop.Frame, error) {
	o.fallBack(picture.Fallback)
	o.route.SpareCores = session.UsedSpareCores()
	frame := o.describe(picture)
	frame.Stamp, frame.OnRelease = stamp, picture.Release
	err := demux.CheckSize(frame.Width, frame.Height)
	if err == nil {
		err = o.attach(picture, frame)
	}
	if err = cmp.Or(err, o.strictDamage()); err == nil {
		err = frame.Validate()
	}
	if err != nil {
		frame.Release()
		if errors.Is(err, ErrDamaged) {
			return nil, err
		}
		return nil, fmt.Errorf("frame %d: %w", stamp.Number, err)
	}
	return frame, nil
}

func (o *opened) attach(picture *decode.Picture, frame *interop.Frame) error {
	how, err := picture.Attach(frame, &o.repacker)
	if how.Transfer != "" {
		o.route.Way, o.route.Transfer = how.Way, how.Transfer
	}
	for _, reason := range how.Reasons {
		if !slices.Contains(o.route.Reasons, reason) {
			o.route.Reasons = append(o.route.Reasons, reason)
		}
	}
	// Left to the stage that reads it, the upload of a frame from spare cores would hold up every other file's frames.
	if target := o.opener.target; err == nil && o.route.SpareCores && !o.opener.pool.DefersUploads && target.Traits().Kind == compute.CUDA {
		return planes.Upload(target, frame)
	}
	return err
}

func (o *opened) close() {
	o.repacker.Close()
	if o.input != nil {
		o.input.Close()
	}
}
