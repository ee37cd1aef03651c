package source

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// defaultThreads is more than the cores, since threads often wait for the pictures that theirs refer to.
func defaultThreads() int {
	const most = 16
	cores := runtime.GOMAXPROCS(0)
	return min(3*cores, cores+4, most)
}

// decoder turns packets into frames, on hardware for as long as that can serve and then in software.
type decoder struct {
	demuxer *demuxer
	threads int
	// deliver owns the frames that it is given.
	deliver func(*astiav.Frame) error
	// failed hears of packets that did not decode.
	failed func(error)
	// hardware is nil once decoding is in software.
	hardware *hardware

	codec *codecContext
	// reused is set until a warm decoder has had its first packet. tags are those of the first picture, and spoiled is
	// set by any failure.
	reused, spoiled bool
	// last holds the last picture's times of showing and decoding.
	last [2]int64
	tags *[10]int
	// repeated counts the frames to come that were delivered before a change to software.
	repeated int
}

// codecContext is FFmpeg's, with what it logs.
type codecContext struct {
	*astiav.CodecContext
	notes ffmpeg.Notes
	// started is set by its first picture, for which the hardware opens.
	started bool
}

func (c *codecContext) free() {
	if c != nil {
		c.Free()
		c.notes.Free()
	}
}

// open is put off until there is a packet to decode, since many selections need none from a pass over the input.
func (d *decoder) open() error {
	if d.hardware != nil && d.hardware.warm != nil {
		d.codec, d.hardware.warm, d.reused = d.hardware.warm, nil, true
		return nil
	}
	if d.hardware != nil {
		err := d.openCodec(d.hardware.codec)
		if err == nil {
			return nil
		}
		if err := d.hardware.giveUp(err.Error()); err != nil {
			return err
		}
		d.hardware = nil
	}
	id := d.demuxer.parameters.CodecID()
	codec := astiav.FindDecoder(id)
	if codec == nil {
		return fmt.Errorf("this FFmpeg cannot decode %s", id.Name())
	}
	return d.openCodec(codec)
}

func (d *decoder) openCodec(codec *astiav.Codec) error {
	context := astiav.AllocCodecContext(codec)
	d.codec = &codecContext{CodecContext: context, notes: ffmpeg.WatchCodec(context)}
	err := d.codec.FromCodecParameters(d.demuxer.parameters)
	ffmpeg.Prepare(d.codec.CodecContext, d.demuxer.timeBase, maxPixels)
	d.codec.SetThreadCount(cmp.Or(d.threads, defaultThreads()))
	if err == nil && d.hardware != nil {
		d.codec.SetThreadCount(1)
		err = d.hardware.attach(d.codec.CodecContext)
	}
	if err == nil {
		err = d.codec.Open(codec, nil)
	}
	if err != nil {
		defer d.close()
		return fmt.Errorf("opening the %s decoder: %w", codec.Name(), d.codec.notes.Explain(err))
	}
	return nil
}

// decode delivers the frames that a packet completes. With headersOnly, it takes the packet's parameter sets and
// leaves its picture. A nil packet brings out every frame still inside.
func (d *decoder) decode(packet *astiav.Packet, headersOnly bool) error {
	if packet != nil && packet.Size() == 0 { // a repeat of the last picture, which FFmpeg would take for the end
		return nil
	}
	if d.codec == nil {
		if packet == nil {
			return nil
		}
		if err := d.open(); err != nil {
			return err
		}
	}
	if d.reused && packet != nil { // the last stream may have replaced its parameter sets
		packet, d.reused = ffmpeg.WithExtraData(packet, d.codec.CodecContext), false
		defer packet.Free()
	}
	if d.hardware != nil {
		d.hardware.remember(packet, headersOnly)
	}

	err := d.send(packet, headersOnly)
	for bad := 0; bad < mostBadReads; {
		frame := astiav.AllocFrame()
		if err == nil {
			err = d.codec.ReceiveFrame(frame)
		}
		if reason := d.leavingHardware(frame, err); reason != "" {
			if replaced, err := d.changeToSoftware(reason); replaced || err != nil {
				frame.Free()
				return err
			}
		}
		if err == nil {
			if err := d.pass(frame); err != nil {
				return err
			}
			continue
		}
		frame.Free()
		if errors.Is(err, astiav.ErrEagain) || errors.Is(err, astiav.ErrEof) {
			break
		}
		if err := d.complain(err, headersOnly); err != nil {
			return err
		}
		err, bad = nil, bad+1
	}
	if packet == nil {
		ffmpeg.Flush(d.codec.CodecContext)
	}
	return nil
}

func (d *decoder) send(packet *astiav.Packet, headersOnly bool) error {
	if headersOnly {
		ffmpeg.SkipFrames(d.codec.CodecContext, astiav.DiscardAll)
		return d.codec.SendPacket(packet)
	}
	if d.hardware != nil && !d.codec.started && packet != nil {
		d.codec.started = true
		d.hardware.opening.Lock()
		defer d.hardware.opening.Unlock()
	}
	ffmpeg.SkipFrames(d.codec.CodecContext, astiav.DiscardDefault)
	return d.codec.SendPacket(packet)
}

func (d *decoder) pass(frame *astiav.Frame) error {
	if d.repeated > 0 {
		d.repeated--
		frame.Free()
		return nil
	}
	if d.hardware != nil {
		d.hardware.delivered(frame)
		d.watch(frame)
	}
	return d.deliver(frame)
}

// watch notes what would outlast a flush: FFmpeg counts the timestamps that do not rise, and guesses by that.
func (d *decoder) watch(frame *astiav.Frame) {
	if d.tags == nil {
		d.tags, d.last = new(ffmpeg.Tags(d.codec.CodecContext)), [2]int64{astiav.NoPtsValue, astiav.NoPtsValue}
	}
	for i, stamp := range [2]int64{frame.Pts(), frame.PktDts()} {
		if stamp != astiav.NoPtsValue {
			d.spoiled, d.last[i] = d.spoiled || stamp <= d.last[i], stamp
		}
	}
}

// complain returns the errors that decoding cannot go on from.
func (d *decoder) complain(err error, headersOnly bool) error {
	err, d.spoiled = d.codec.notes.Explain(err), d.spoiled || !headersOnly
	switch {
	case strings.HasPrefix(err.Error(), "Picture size") && !strings.Contains(err.Error(), " 0x"):
		size, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "Picture size "), " ")
		d.failed(fmt.Errorf("%s is too large: %w", size, ErrTooLarge))
	case errors.Is(err, ffmpeg.ErrNoMemory):
		return fmt.Errorf("decoding: %w", err)
	case !headersOnly:
		d.failed(err)
	}
	return nil
}

// leavingHardware says why the hardware cannot go on, if it cannot.
func (d *decoder) leavingHardware(frame *astiav.Frame, err error) string {
	switch {
	case d.hardware == nil:
	case d.codec.notes.HardwareRefused():
		parameters := d.demuxer.parameters
		return cmp.Or(d.codec.notes.Take(), fmt.Sprintf("it does not take this %s stream (%s, %s)", parameters.CodecID().Name(),
			cmp.Or(parameters.ProfileName(), "no profile"), parameters.PixelFormat()))
	case err == nil:
		return d.hardware.mistrust(frame, d.codec.CodecContext)
	}
	return ""
}

// changeToSoftware decodes the remembered packets again in a threaded software decoder. Where too much has gone by
// for that, FFmpeg carries on in software by itself, on one thread, but only if it has left the hardware too.
func (d *decoder) changeToSoftware(reason string) (replaced bool, err error) {
	hardware := d.hardware
	d.hardware = nil
	defer hardware.forget()
	if !hardware.replayable && !d.codec.notes.HardwareRefused() {
		return false, fmt.Errorf("the GPU's decoder cannot go on, as %s: decode it in software", reason)
	}
	if err := hardware.giveUp(reason); err != nil || !hardware.replayable {
		return false, err
	}
	d.close()
	d.repeated = hardware.sinceHistory
	for _, old := range hardware.history {
		if err := d.decode(old.packet, old.headersOnly); err != nil {
			return true, err
		}
	}
	return true, nil
}

// close leaves a hardware decoder to its next stream, unless this one has changed it.
func (d *decoder) close() {
	if c := d.codec; c != nil && d.hardware != nil && !d.spoiled && d.tags != nil && *d.tags == ffmpeg.Tags(c.CodecContext) {
		ffmpeg.Flush(c.CodecContext)
		c.notes.Take()
		d.hardware.warm = c
	} else {
		c.free()
	}
	d.codec = nil
}
