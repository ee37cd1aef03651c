package source

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"syscall"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

const maxThreads = 16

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

	codec *astiav.CodecContext
	notes ffmpeg.Notes
	// repeated counts the frames to come that were delivered before a change to software.
	repeated int
}

// open is put off until there is a packet to decode, since many selections need none from a pass over the input.
func (d *decoder) open() error {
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
	d.codec = astiav.AllocCodecContext(codec)
	d.notes = ffmpeg.WatchCodec(d.codec)
	err := d.codec.FromCodecParameters(d.demuxer.parameters)
	ffmpeg.Prepare(d.codec, d.demuxer.timeBase, maxPixels)
	d.codec.SetThreadCount(cmp.Or(d.threads, min(runtime.GOMAXPROCS(0)+1, maxThreads)))
	if err == nil && d.hardware != nil {
		d.codec.SetThreadCount(1)
		err = d.hardware.attach(d.codec)
	}
	if err == nil {
		err = d.codec.Open(codec, nil)
	}
	if err != nil {
		defer d.close()
		return fmt.Errorf("opening the %s decoder: %w", codec.Name(), d.notes.Explain(err))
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
	if d.hardware != nil {
		d.hardware.remember(packet, headersOnly)
	}
	if headersOnly {
		ffmpeg.SkipFrames(d.codec, astiav.DiscardAll)
	} else {
		ffmpeg.SkipFrames(d.codec, astiav.DiscardDefault)
	}

	err := d.codec.SendPacket(packet)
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
		ffmpeg.Flush(d.codec)
	}
	return nil
}

func (d *decoder) pass(frame *astiav.Frame) error {
	if d.repeated > 0 {
		d.repeated--
		frame.Free()
		return nil
	}
	if d.hardware != nil {
		d.hardware.delivered(frame)
	}
	return d.deliver(frame)
}

// complain returns the errors that decoding cannot go on from.
func (d *decoder) complain(err error, headersOnly bool) error {
	err = d.notes.Explain(err)
	switch {
	case strings.HasPrefix(err.Error(), "Picture size") && !strings.Contains(err.Error(), " 0x"):
		size, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "Picture size "), " ")
		d.failed(fmt.Errorf("%s is too large: %w", size, ErrTooLarge))
	case errors.Is(err, astiav.Error(-int(syscall.ENOMEM))):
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
	case d.notes.HardwareRefused():
		parameters := d.demuxer.parameters
		return cmp.Or(d.notes.Take(), fmt.Sprintf("it does not take this %s stream (%s, %s)", parameters.CodecID().Name(),
			cmp.Or(parameters.ProfileName(), "no profile"), parameters.PixelFormat()))
	case err == nil:
		return d.hardware.mistrust(frame, d.codec)
	}
	return ""
}

// changeToSoftware decodes the remembered packets again in a threaded software decoder. Where too much has gone by
// for that, FFmpeg carries on in software by itself, on one thread.
func (d *decoder) changeToSoftware(reason string) (replaced bool, err error) {
	hardware := d.hardware
	d.hardware = nil
	defer hardware.forget()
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

func (d *decoder) close() {
	if d.codec != nil {
		d.codec.Free()
		d.notes.Free()
		d.codec = nil
	}
}
