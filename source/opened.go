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
	// input is nil for the caller's own frames. stream is nil for those and for raw frames, and until a live input has
	// answered.
	input    *demux.Input
	stream   *demux.Stream
	repacker decode.Repacker

	route  Route
	damage error
	// firstFailure is the error of the first packet that did not decode.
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

// openSession starts a decoding session, and sets the route that the stream's pictures are expected to take.
func (o *opened) openSession(request schedule.Request) (*schedule.Session, error) {
	opener, stream := o.opener, o.stream
	o.route = Route{
		Decoder: Software, Transfer: opener.target.Reach(nil), Device: opener.target.Traits().Name,
		Reasons: slices.Clone(opener.reasons),
	}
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

// fallBack records in the route that the stream has moved from hardware to software, and why. It does nothing if the
// reason is empty.
func (o *opened) fallBack(reason string) {
	if reason != "" && !o.route.Fallback {
		o.route.Decoder = Software
		o.route.Transfer = o.opener.target.Reach(nil)
		o.route.Way = ""
		o.route.Fallback = true
		o.route.Reasons = append(o.route.Reasons, fmt.Sprintf("%s: %s", o.opener.kind, reason))
	}
}

// noteDecodedThrough records in the route why the stream cannot seek.
func (o *opened) noteDecodedThrough(reason string) {
	if !o.route.DecodedThrough && !o.stream.IsStill {
		o.route.DecodedThrough = true
		o.route.Reasons = slices.Insert(o.route.Reasons, 0, "it is decoded from its start, since "+reason)
	}
}

// noteEntry takes the furthest frame that a reading has skipped to. If that frame is far in, and had to be decoded from
// the stream's start, noteEntry says so in the route.
func (o *opened) noteEntry(last index.Frame) {
	const minFramesToReport = 50
	if last.Entry == 0 && last.Number >= minFramesToReport {
		o.noteDecodedThrough(fmt.Sprintf("frames 1 to %d hold no random access point", last.Number))
	}
}

// noteDamage keeps the first damage, which is likely the cause of the rest. It does nothing for "".
func (o *opened) noteDamage(what string) {
	if o.damage == nil && what != "" {
		o.damage = fmt.Errorf("%w: %s", ErrDamaged, what)
	}
}

// noteIndexedDamage records the damage that indexing found, if it lies no later than last, the furthest frame that the
// reading has looked at.
func (o *opened) noteIndexedDamage(x *index.Index, last index.Frame) {
	if last.IsLast || x.DamageUnit <= last.LastUnit {
		o.noteDamage(x.Damage)
	}
}

// noteOutput records any damage that a decoder's output shows.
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

// strictDamage returns the damage so far if [Config.Strict] makes damage an error, and otherwise nil.
func (o *opened) strictDamage() error {
	if o.config.Strict {
		return o.damage
	}
	return nil
}

func (o *opened) nothingDecodes() error {
	cause := cmp.Or(o.firstFailure, o.damage, errors.New("the video stream is empty"))
	return fmt.Errorf("no picture could be decoded: %w", cause)
}

func (o *opened) warn(what string) {
	if !slices.Contains(o.warnings, what) {
		o.warnings = append(o.warnings, what)
	}
}

// stampOf returns the stamp that identifies a frame in results.
func (o *opened) stampOf(f index.Frame) interop.Stamp {
	stamp := interop.Stamp{
		Source: o.name, Number: f.Number, Time: f.Time, PTS: f.PTS, HasPTS: f.HasPTS, Keyframe: f.Key,
		Timecode: o.stream.Timecode.At(f.Number),
	}
	if o.stream.IsWeb {
		stamp.Version = o.stream.Version
	}
	return stamp
}

// wrap makes a frame of a decoded picture. It takes over the picture, and releases it on failure.
func (o *opened) wrap(picture *decode.Picture, stamp interop.Stamp, session *schedule.Session) (*interop.Frame, error) {
	o.fallBack(picture.Fallback)
	o.route.SpareCores = session.UsedSpareCores()
	frame := o.describe(picture)
	frame.Stamp = stamp
	frame.OnRelease = picture.Release
	if err := o.complete(frame, picture); err != nil {
		frame.Release()
		if errors.Is(err, ErrDamaged) {
			return nil, err
		}
		return nil, fmt.Errorf("frame %d: %w", stamp.Number, err)
	}
	return frame, nil
}

// complete gives a frame the picture's planes, and checks the result.
func (o *opened) complete(frame *interop.Frame, picture *decode.Picture) error {
	if err := demux.CheckSize(frame.Width, frame.Height); err != nil {
		return err
	}
	if err := o.attach(picture, frame); err != nil {
		return err
	}
	if err := o.strictDamage(); err != nil {
		return err
	}
	return frame.Validate()
}

// attach gives a frame the picture's planes, and records in the route how they reach the kernels.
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
	if err != nil {
		return err
	}
	// A frame from spare cores is uploaded here. In the stage that reads it, the upload would hold up the frames of every
	// other file.
	target := o.opener.target
	if o.route.SpareCores && !o.opener.pool.DefersUploads && target.Traits().Kind == compute.CUDA {
		return planes.Upload(target, frame)
	}
	return nil
}

func (o *opened) close() {
	o.repacker.Close()
	if o.input != nil {
		o.input.Close()
	}
}
