package source

import (
	"fmt"
	"image"
	"slices"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/cu"
	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// maxHistoryBytes bounds the packets kept for a change to software.
const maxHistoryBytes = 64 << 20

// nvdec is what a decoder needs to run on an NVIDIA GPU, and to leave it again.
type nvdec struct {
	device *compute.Device
	stream *cu.Stream
	codec  *astiav.Codec
	// giveUp hears why NVDEC is left, and returns an error if that is not allowed.
	giveUp func(reason string) error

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

// nvdecCodec returns the FFmpeg decoder that drives NVDEC, or nil.
func nvdecCodec(id astiav.CodecID) *astiav.Codec {
	codec := astiav.FindDecoderByName(id.Name())
	if codec == nil || !slices.ContainsFunc(codec.HardwareConfigs(), func(c astiav.CodecHardwareConfig) bool {
		return c.HardwareDeviceType() == astiav.HardwareDeviceTypeCUDA
	}) {
		return nil
	}
	return codec
}

func newNVDEC(device *compute.Device, codec *astiav.Codec, giveUp func(string) error) (*nvdec, error) {
	if err := device.Hold(); err != nil {
		return nil, err
	}
	stream, err := device.Driver().(*cu.Context).NewStream()
	if err != nil {
		device.Drop()
		return nil, err
	}
	return &nvdec{device: device, stream: stream, codec: codec, giveUp: giveUp, replayable: true}, nil
}

func (n *nvdec) attach(codec *astiav.CodecContext) error {
	codec.SetThreadCount(1)
	return ffmpeg.UseCUDA(codec, n.device.Traits().Context, n.stream.Handle())
}

// restartsAtKeys is true of the codecs that show each picture at once and can change size between keyframes.
// The others are remembered only up to their first picture.
func (n *nvdec) restartsAtKeys() bool {
	return n.codec.ID() == astiav.CodecIDVp9 || n.codec.ID() == astiav.CodecIDAv1
}

func (n *nvdec) remember(packet *astiav.Packet, headersOnly bool) {
	if packet != nil && n.restartsAtKeys() && packet.Flags().Has(astiav.PacketFlagKey) {
		n.forget()
		n.replayable = true
	}
	if !n.replayable {
		return
	}
	if packet != nil {
		packet, n.historyBytes = packet.Clone(), n.historyBytes+packet.Size()
	}
	if n.history = append(n.history, remembered{packet, headersOnly}); n.historyBytes > maxHistoryBytes {
		n.forget()
	}
}

func (n *nvdec) delivered(frame *astiav.Frame) {
	n.sinceHistory, n.size = n.sinceHistory+1, image.Pt(frame.Width(), frame.Height())
	if !n.restartsAtKeys() {
		n.forget()
	}
}

// restoreOddSize undoes FFmpeg's rounding of a frame's sides up to even, as it copies the frame out of NVDEC.
func restoreOddSize(frame *astiav.Frame, codec *astiav.CodecContext) {
	if ffmpeg.Facts(frame).Crop != image.Rect(0, 0, frame.Width(), frame.Height()) {
		return
	}
	if frame.Width() == codec.Width()+1 {
		frame.SetWidth(codec.Width())
	}
	if frame.Height() == codec.Height()+1 {
		frame.SetHeight(codec.Height())
	}
}

// mistrust says why a frame from NVDEC would be wrong, if it would.
func (n *nvdec) mistrust(frame *astiav.Frame) string {
	size := image.Pt(frame.Width(), frame.Height())
	if size.Y%2 != 0 { // FFmpeg then looks for the chroma a row too early
		return fmt.Sprintf("the height, %d, is odd", size.Y)
	}
	// FFmpeg makes a new NVDEC decoder for each size, which then lacks the pictures to predict from.
	if n.restartsAtKeys() && n.size != (image.Point{}) && size != n.size && !ffmpeg.Facts(frame).Key {
		return fmt.Sprintf("the size changes to %dx%d between keyframes", size.X, size.Y)
	}
	return ""
}

func (n *nvdec) forget() {
	for _, old := range n.history {
		if old.packet != nil {
			old.packet.Free()
		}
	}
	n.history, n.historyBytes, n.sinceHistory, n.replayable = nil, 0, 0, false
}

func (n *nvdec) close() {
	n.forget()
	n.stream.Close()
	n.device.Drop()
}
