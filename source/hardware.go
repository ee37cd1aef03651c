package source

import (
	"fmt"
	"image"
	"slices"
	"sync"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
)

// maxHistoryBytes bounds the packets kept for a change to software.
const maxHistoryBytes = 64 << 20

// backend is a kind of hardware decoder.
type backend interface {
	attach(*astiav.CodecContext) error
	// check may correct a new frame, and says why it would be wrong, if it would.
	check(*astiav.Frame, *astiav.CodecContext) string
	// attachPlanes gives a frame those of a decoded one that is still on the hardware, and updates the route. The
	// frame then owns the decoded one, also after a failure.
	attachPlanes(frame *interop.Frame, decoded *astiav.Frame, route *Route) error
	close()
}

// hardware is what a decoder needs to run on a GPU, and to leave it again.
type hardware struct {
	backend
	codec   *astiav.Codec
	opening *sync.Mutex
	// giveUp hears why the hardware is left, and returns an error if that is not allowed.
	giveUp func(reason string) error

	// warm, if not nil, is a flushed decoder for streams with that key.
	warm *codecContext
	key  string

	// history holds, if replayable, the packets that a new decoder needs to get to where this one is.
	// sinceHistory counts the frames that they have given.
	history                    []remembered
	historyBytes, sinceHistory int
	replayable                 bool
	size                       image.Point
}

type remembered struct {
	packet      *astiav.Packet
	headersOnly bool
}

// hardwareCodec returns the FFmpeg decoder that drives a kind of hardware, or nil.
func hardwareCodec(id astiav.CodecID, kind Decoder) *astiav.Codec {
	codec, want := astiav.FindDecoderByName(id.Name()), map[Decoder]astiav.HardwareDeviceType{
		NVDEC: astiav.HardwareDeviceTypeCUDA, VAAPI: astiav.HardwareDeviceTypeVAAPI,
	}[kind]
	if codec == nil || !slices.ContainsFunc(codec.HardwareConfigs(), func(c astiav.CodecHardwareConfig) bool { return c.HardwareDeviceType() == want }) {
		return nil
	}
	return codec
}

// restartsAtKeys is true of the codecs that show each picture at once and can change size between keyframes.
// The others are remembered only up to their first picture.
func (h *hardware) restartsAtKeys() bool {
	return h.codec.ID() == astiav.CodecIDVp9 || h.codec.ID() == astiav.CodecIDAv1
}

func (h *hardware) remember(packet *astiav.Packet, headersOnly bool) {
	if packet != nil && h.restartsAtKeys() && packet.Flags().Has(astiav.PacketFlagKey) {
		h.forget()
		h.replayable = true
	}
	if !h.replayable {
		return
	}
	if packet != nil {
		packet, h.historyBytes = packet.Clone(), h.historyBytes+packet.Size()
	}
	if h.history = append(h.history, remembered{packet, headersOnly}); h.historyBytes > maxHistoryBytes {
		h.forget()
	}
}

func (h *hardware) delivered(frame *astiav.Frame) {
	h.sinceHistory, h.size = h.sinceHistory+1, image.Pt(frame.Width(), frame.Height())
	if !h.restartsAtKeys() {
		h.forget()
	}
}

// mistrust says why a frame would be wrong, if it would.
func (h *hardware) mistrust(frame *astiav.Frame, codec *astiav.CodecContext) string {
	if reason := h.check(frame, codec); reason != "" {
		return reason
	}
	size := image.Pt(frame.Width(), frame.Height())
	// FFmpeg makes a new hardware decoder for each size, which then lacks the pictures to predict from.
	if h.restartsAtKeys() && h.size != (image.Point{}) && size != h.size && !ffmpeg.Facts(frame).Key {
		return fmt.Sprintf("the size changes to %dx%d between keyframes", size.X, size.Y)
	}
	return ""
}

func (h *hardware) forget() {
	for _, old := range h.history {
		if old.packet != nil {
			old.packet.Free()
		}
	}
	h.history, h.historyBytes, h.sinceHistory, h.replayable = nil, 0, 0, false
}

func (h *hardware) close() {
	h.forget()
	h.warm.free()
	h.backend.close()
}
