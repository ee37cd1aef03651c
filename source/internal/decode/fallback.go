package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// gpuDecoder is a decoder on a GPU. If the GPU refuses the stream, the decoder continues in software by itself.
type gpuDecoder interface {
	Decoder
	isRefused() bool
	whyRefused() string
	// abandon frees the decoding resources, because another decoder is taking over. The caller must still call Close.
	abandon()
}

// maxHistoryBytes bounds the packets that are kept for a fallback to software.
const maxHistoryBytes = 64 << 20

// hardwareDecoder decodes on a GPU for as long as the GPU can decode the stream, and then in software.
type hardwareDecoder struct {
	hardware *Hardware
	stream   *demux.Stream
	options  Options
	// gpu is nil if the GPU's decoder did not open. active is the decoder in use: gpu, or a software decoder.
	gpu    gpuDecoder
	active Decoder
	// fallback says why the stream has left the GPU. It is empty while the stream is on the GPU.
	fallback string

	// history holds the packets that a new decoder must replay to reach the current position, if canReplay is set. A nil
	// packet stands for a drain. given holds the PTS of each picture of those packets that Receive has already returned.
	history      []*astiav.Packet
	historyBytes int
	returned     []int64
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
		if err := d.restartOnNewDecoder(); err != nil {
			return nil, err
		}
		return d.Receive()
	}
	if reason := d.fallbackReason(picture, err); reason != "" {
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
		d.returned = append(d.returned, picture.PTS)
		if !restartsAtKeys(d.stream) {
			d.forget()
		}
	}
	return d.label(picture), err
}

// restartOnNewDecoder replays the history on a decoder that no other stream has used. Only a cuvidDecoder asks for
// this, and it accepts any number of packets without a Receive between them.
func (d *hardwareDecoder) restartOnNewDecoder() error {
	d.options.needsNewDecoder = true
	fresh, _, err := d.hardware.openGPU(d.stream, d.options)
	if err != nil {
		return err
	}
	d.gpu.Close()
	d.gpu, d.active = fresh, fresh
	for i, packet := range d.history {
		var failure error
		switch {
		case packet != nil:
			failure = fresh.Send(packet, true)
		case i == len(d.history)-1:
			failure = fresh.Drain()
		default: // the caller has already received all the pictures of this drain
			failure = Drain(fresh, func(*Picture) {})
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// label records on a picture, which may be nil, which kind of decoder made it.
func (d *hardwareDecoder) label(picture *Picture) *Picture {
	if picture != nil {
		picture.Fallback = d.fallback
		picture.ByHardware = d.fallback == ""
	}
	return picture
}

// receiveInSoftware is Receive after a fallback. It first replays the history, and drops the pictures that the GPU has
// already returned.
func (d *hardwareDecoder) receiveInSoftware() (*Picture, error) {
	for {
		picture, err := d.active.Receive()
		isIdle := errors.Is(err, ErrNeedsPacket) || errors.Is(err, io.EOF)
		switch {
		case isIdle && len(d.history) > 0:
			if err := d.replayOne(); err != nil {
				return nil, err
			}
		case picture != nil && slices.Contains(d.returned, picture.PTS):
			d.returned = d.returned[slices.Index(d.returned, picture.PTS)+1:]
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

// fallbackReason says why the GPU cannot continue, or returns "" if it can. Its arguments are the results of the GPU
// decoder's latest Receive.
func (d *hardwareDecoder) fallbackReason(picture *Picture, err error) string {
	switch {
	case d.gpu.isRefused() && IsDamage(err):
		return err.Error()
	case d.gpu.isRefused():
		return d.gpu.whyRefused()
	case picture == nil:
		return ""
	}
	return picture.defect
}

// fallBack switches to a threaded software decoder, which replays the history. If the history is gone, a GPU decoder
// that was refused continues in software by itself, and replays is false. Any other GPU decoder then cannot continue,
// which is an error.
func (d *hardwareDecoder) fallBack(reason string) (replays bool, err error) {
	if !d.canReplay && !d.gpu.isRefused() {
		return false, fmt.Errorf("the GPU's decoder cannot go on, as %s: decode it in software", reason)
	}
	if d.hardware.IsRequired {
		return false, fmt.Errorf("decoder %s: %s", d.hardware.Name, reason)
	}
	replays = d.canReplay
	d.canReplay = false
	d.fallback = reason
	if replays {
		d.gpu.abandon()
		d.active = Software(d.stream, d.options.Threads, nil)
	} else {
		d.forget()
	}
	return replays, nil
}

// restartsAtKeys reports whether a stream's history restarts at each keyframe. It does for the codecs that show each
// picture at once, and whose size can change between keyframes. For other codecs, the history is kept only until the
// first picture.
func restartsAtKeys(stream *demux.Stream) bool {
	return stream.Codec == "vp9" || stream.Codec == "av1"
}

// remember adds a packet, or nil for a drain, to the history.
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
	d.history = nil
	d.historyBytes = 0
	d.returned = nil
	d.canReplay = false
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
