package decode

import (
	"cmp"
	"errors"
	"fmt"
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
	// Direct, if not nil, has the codecs that it takes. FFmpeg drives the GPU for the others, through a Backend.
	Direct     *CUVID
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

// Options are for one stream's decoder.
type Options struct {
	// Threads is for software, if the GPU cannot serve.
	Threads int
	// IsLive asks for each picture as soon as it can be had.
	IsLive bool

	needsNewDecoder bool
}

// Open returns a decoder for a stream that has a [CodecFor] the hardware. It falls back to software if the GPU cannot
// serve. isWarm is set if it has come from the cache, and so need not open.
func (h *Hardware) Open(stream *demux.Stream, options Options) (_ Decoder, isWarm bool, err error) {
	d := &hardwareDecoder{hardware: h, stream: stream, options: options, canReplay: true}
	if d.gpu, isWarm, err = h.openGPU(stream, options); err != nil {
		if h.IsRequired {
			return nil, false, fmt.Errorf("decoder %s: %w", h.Name, err)
		}
		d.fallback, d.active = err.Error(), Software(stream, options.Threads, nil)
		return d, false, nil
	}
	d.active = d.gpu
	return d, isWarm, nil
}

func (h *Hardware) openGPU(stream *demux.Stream, options Options) (_ gpuDecoder, isWarm bool, _ error) {
	if h.Direct.takes(stream) {
		d, isWarm, err := h.Direct.open(stream, options)
		if err != nil {
			return nil, false, err
		}
		return d, isWarm, nil
	}
	if idle := takeCodec(h.Cache, stream.DecoderKey, stream); idle != nil {
		return idle, true, nil
	}
	backend, err := h.NewBackend()
	if err != nil {
		return nil, false, err
	}
	codec := CodecFor(stream.Parameters.CodecID(), h.Kind)
	return &codecDecoder{stream: stream, threads: 1, codec: codec, backend: backend, cache: h.Cache, key: stream.DecoderKey}, false, nil
}

// IdleCount returns how many of the cache's decoders suit a stream.
func (h *Hardware) IdleCount(stream *demux.Stream) int {
	if h.Direct.takes(stream) {
		return h.Cache.count(likelyFit(stream))
	}
	return h.Cache.count(hasKey(stream.DecoderKey))
}

// gpuDecoder goes on in software by itself, from where the GPU refuses a stream.
type gpuDecoder interface {
	Decoder
	isRefused() bool
	whyRefused() string
	// abandon frees what decoding needs, since another decoder is taking over. Close must still follow.
	abandon()
}

// maxHistoryBytes bounds the packets kept for a change to software.
const maxHistoryBytes = 64 << 20

// hardwareDecoder decodes on a GPU for as long as that can serve, and then in software.
type hardwareDecoder struct {
	hardware *Hardware
	stream   *demux.Stream
	options  Options
	// gpu is nil if it did not open.
	gpu    gpuDecoder
	active Decoder
	// fallback is why the GPU was left, or "".
	fallback string

	// history holds, if canReplay, the packets that a new decoder needs to get to where this one is. A nil one is a drain.
	// given has the PTS of each picture that they have given.
	history      []*astiav.Packet
	historyBytes int
	given        []int64
	canReplay    bool
}

func (d *hardwareDecoder) Send(packet *astiav.Packet, isWanted bool) error {
	d.remember(packet)
	err := d.active.Send(packet, isWanted)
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
	if picture != nil && picture.needsNewDecoder && d.canReplay {
		picture.Release()
		if err := d.startAfresh(); err != nil {
			return nil, err
		}
		return d.Receive()
	}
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
		d.given = append(d.given, picture.PTS)
		if !restartsAtKeys(d.stream) {
			d.forget()
		}
	}
	return d.label(picture), err
}

// startAfresh gives the history to a decoder that no other stream has used. Only a direct one asks for that, and it takes any
// number of packets at once.
func (d *hardwareDecoder) startAfresh() error {
	d.options.needsNewDecoder = true
	fresh, _, err := d.hardware.openGPU(d.stream, d.options)
	if err != nil {
		return err
	}
	d.gpu.Close()
	d.gpu, d.active = fresh, fresh
	for i, packet := range d.history {
		switch {
		case packet != nil:
			err = cmp.Or(err, fresh.Send(packet, true))
		case i == len(d.history)-1:
			err = cmp.Or(err, fresh.Drain())
		default: // the caller has seen this drain to its end
			err = cmp.Or(err, Drain(fresh, func(*Picture) {}))
		}
	}
	return err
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
		case picture != nil && slices.Contains(d.given, picture.PTS):
			d.given = d.given[slices.Index(d.given, picture.PTS)+1:]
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
	return d.active.Send(packet, true)
}

// whyLeave says why the GPU cannot go on, if it cannot. It is given what the GPU's decoder has just returned.
func (d *hardwareDecoder) whyLeave(picture *Picture, err error) string {
	switch {
	case d.gpu.isRefused() && IsDamage(err):
		return err.Error()
	case d.gpu.isRefused():
		return d.gpu.whyRefused()
	case picture == nil:
		return ""
	}
	return picture.flaw
}

// fallBack changes to a threaded software decoder, which replays the history. Where too much has gone by for that,
// FFmpeg carries on in software by itself, but only if it has left the GPU too.
func (d *hardwareDecoder) fallBack(reason string) (replays bool, err error) {
	if !d.canReplay && !d.gpu.isRefused() {
		return false, fmt.Errorf("the GPU's decoder cannot go on, as %s: decode it in software", reason)
	}
	if d.hardware.IsRequired {
		return false, fmt.Errorf("decoder %s: %s", d.hardware.Name, reason)
	}
	d.fallback, replays, d.canReplay = reason, d.canReplay, false
	if replays {
		d.gpu.abandon()
		d.active = Software(d.stream, d.options.Threads, nil)
	} else {
		d.forget()
	}
	return replays, nil
}

// restartsAtKeys is true of the codecs that show each picture at once and can change size between keyframes.
// The others are remembered only up to their first picture.
func restartsAtKeys(stream *demux.Stream) bool {
	return stream.Codec == "vp9" || stream.Codec == "av1"
}

func (d *hardwareDecoder) remember(packet *astiav.Packet) {
	if d.fallback != "" {
		return
	}
	if packet != nil && restartsAtKeys(d.stream) && packet.Flags().Has(astiav.PacketFlagKey) {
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
	d.history, d.historyBytes, d.given, d.canReplay = nil, 0, nil, false
}

func (d *hardwareDecoder) Close() {
	d.forget()
	if d.active != Decoder(d.gpu) {
		d.active.Close()
	}
	if d.gpu != nil {
		d.gpu.Close()
	}
}
