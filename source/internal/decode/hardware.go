package decode

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// Backend is one decoder's share of a GPU.
type Backend interface {
	// Attach has a codec that is not open yet decode on the GPU.
	Attach(*astiav.CodecContext) error
	// Check may correct a new frame, and says why it would be wrong, if it would.
	Check(*astiav.Frame, *astiav.CodecContext) string
	// AttachPlanes gives a frame those of a decoded one that is still on the GPU. The frame then owns the decoded one,
	// also after a failure.
	AttachPlanes(frame *interop.Frame, decoded *astiav.Frame) (Import, error)
	Close()
}

// Hardware is a kind of GPU decoder.
type Hardware struct {
	Name string
	Kind astiav.HardwareDeviceType
	// IsRequired makes it an error to fall back to software.
	IsRequired bool
	NewBackend func() (Backend, error)
	// Cache is nil where decoders open quickly.
	Cache *Cache
}

// CodecFor returns the FFmpeg decoder that drives a kind of hardware, or nil.
func CodecFor(id astiav.CodecID, kind astiav.HardwareDeviceType) *astiav.Codec {
	codec := astiav.FindDecoderByName(id.Name())
	if codec == nil || !slices.ContainsFunc(codec.HardwareConfigs(), func(c astiav.CodecHardwareConfig) bool { return c.HardwareDeviceType() == kind }) {
		return nil
	}
	return codec
}

// Open returns a decoder for a stream that has a [CodecFor] the hardware. It falls back to software on so many threads if
// the GPU cannot serve. isWarm is set if it has come from the cache, and so need not open.
func (h *Hardware) Open(stream *demux.Stream, threads int) (_ Decoder, isWarm bool, err error) {
	d := &hardwareDecoder{hardware: h, stream: stream, threads: threads, canReplay: true}
	if d.gpu = h.Cache.take(stream.DecoderKey, stream); d.gpu != nil {
		d.active = d.gpu
		return d, true, nil
	}
	d.gpu = &codecDecoder{stream: stream, threads: 1, codec: CodecFor(stream.Parameters.CodecID(), h.Kind), cache: h.Cache, key: stream.DecoderKey}
	d.active = d.gpu
	if d.gpu.backend, err = h.NewBackend(); err != nil {
		_, err = d.fallBack(err.Error())
	}
	return d, false, err
}

// maxHistoryBytes bounds the packets kept for a change to software.
const maxHistoryBytes = 64 << 20

// hardwareDecoder decodes on a GPU for as long as that can serve, and then in software.
type hardwareDecoder struct {
	hardware *Hardware
	stream   *demux.Stream
	threads  int
	gpu      *codecDecoder
	active   Decoder
	// fallback is why the GPU was left, or "".
	fallback string

	// history holds, if canReplay, the packets that a new decoder needs to get to where this one is. A nil one is a drain.
	// given counts the pictures that they have given.
	history             []*astiav.Packet
	historyBytes, given int
	canReplay           bool
	// size is the last picture's.
	size image.Point
}

func (d *hardwareDecoder) Send(packet *astiav.Packet) error {
	d.remember(packet)
	err := d.active.Send(packet)
	if err != nil && d.fallback == "" {
		_, err = d.fallBack(err.Error())
	}
	return err
}

func (d *hardwareDecoder) Drain() error {
	d.remember(nil)
	return d.active.Drain()
}

func (d *hardwareDecoder) Receive() (*Picture, error) {
	if d.fallback != "" {
		return d.receiveInSoftware()
	}
	picture, err := d.gpu.Receive()
	if reason := d.whyLeave(picture, err); reason != "" {
		replays, failure := d.fallBack(reason)
		if failure == nil && !replays {
			return d.label(picture), err
		}
		picture.Release()
		if failure != nil {
			return nil, failure
		}
		return d.receiveInSoftware()
	}
	if picture != nil {
		d.given++
		d.size = image.Pt(picture.Width, picture.Height)
		if !d.restartsAtKeys() {
			d.forget()
		}
	}
	return d.label(picture), err
}

func (d *hardwareDecoder) label(picture *Picture) *Picture {
	if picture != nil {
		picture.Fallback, picture.ByHardware = d.fallback, d.fallback == ""
	}
	return picture
}

// receiveInSoftware first works through the history, and leaves out the pictures that the GPU has given.
func (d *hardwareDecoder) receiveInSoftware() (*Picture, error) {
	for {
		picture, err := d.active.Receive()
		switch isIdle := errors.Is(err, ErrNeedsPacket) || errors.Is(err, io.EOF); {
		case isIdle && len(d.history) > 0:
			if err := d.replayOne(); err != nil {
				return nil, err
			}
		case picture != nil && d.given > 0:
			d.given--
			picture.Release()
		default:
			return d.label(picture), err
		}
	}
}

func (d *hardwareDecoder) replayOne() error {
	packet := d.history[0]
	d.history = d.history[1:]
	if packet == nil {
		return d.active.Drain()
	}
	defer packet.Free()
	return d.active.Send(packet)
}

// whyLeave says why the GPU cannot go on, if it cannot. It is given what the GPU's decoder has just returned.
func (d *hardwareDecoder) whyLeave(picture *Picture, err error) string {
	switch {
	case d.gpu.isRefused():
		usual := fmt.Sprintf("it does not take this %s stream (%s, %s)", d.stream.Codec, cmp.Or(d.stream.Profile, "no profile"), d.stream.Parameters.PixelFormat())
		if IsDamage(err) {
			return err.Error()
		}
		return cmp.Or(d.gpu.notes.Take(), usual)
	case picture == nil:
		return ""
	case picture.flaw != "":
		return picture.flaw
	}
	// FFmpeg makes a new hardware decoder for each size, which then lacks the pictures to predict from.
	if size := image.Pt(picture.Width, picture.Height); d.restartsAtKeys() && d.size != (image.Point{}) && size != d.size && !picture.Key {
		return fmt.Sprintf("the size changes to %dx%d between keyframes", size.X, size.Y)
	}
	return ""
}

// fallBack changes to a threaded software decoder, which replays the history. Where too much has gone by for that,
// FFmpeg carries on in software by itself, but only if it has left the GPU too.
func (d *hardwareDecoder) fallBack(reason string) (replays bool, err error) {
	d.gpu.isSpoiled = true
	if !d.canReplay && !d.gpu.isRefused() {
		return false, fmt.Errorf("the GPU's decoder cannot go on, as %s: decode it in software", reason)
	}
	if d.hardware.IsRequired {
		return false, fmt.Errorf("decoder %s: %s", d.hardware.Name, reason)
	}
	d.fallback, replays, d.canReplay = reason, d.canReplay, false
	if replays {
		d.gpu.freeContext()
		d.active = Software(d.stream, d.threads, nil)
	} else {
		d.forget()
	}
	return replays, nil
}

// restartsAtKeys is true of the codecs that show each picture at once and can change size between keyframes.
// The others are remembered only up to their first picture.
func (d *hardwareDecoder) restartsAtKeys() bool {
	return d.stream.Codec == "vp9" || d.stream.Codec == "av1"
}

func (d *hardwareDecoder) remember(packet *astiav.Packet) {
	if d.fallback != "" {
		return
	}
	if packet != nil && d.restartsAtKeys() && packet.Flags().Has(astiav.PacketFlagKey) {
		d.forget()
		d.canReplay = true
	}
	if !d.canReplay {
		return
	}
	if packet != nil {
		d.historyBytes += packet.Size()
		packet = packet.Clone()
	}
	d.history = append(d.history, packet)
	if d.historyBytes > maxHistoryBytes {
		d.forget()
	}
}

func (d *hardwareDecoder) forget() {
	for _, packet := range d.history {
		if packet != nil {
			packet.Free()
		}
	}
	d.history, d.historyBytes, d.given, d.canReplay = nil, 0, 0, false
}

func (d *hardwareDecoder) Close() {
	d.forget()
	if d.active != Decoder(d.gpu) {
		d.active.Close()
	}
	d.gpu.Close()
}
