package record

import (
	"bytes"
	"runtime"
	"slices"

	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// headers follows the parameter sets of a clip's packets, and puts the packets in the form that a muxer takes. For
// H.264 and HEVC that is an Annex B byte stream, so that a file's header can be made of the sets that are in force.
type headers struct {
	stream *demux.Stream
	// extraData is the configuration record, and prefix holds the headers that came before the latest keyframe.
	extraData, prefix []byte
	// framing rewrites packets as a byte stream, and sets reads that byte stream. Both are nil for other codecs.
	framing bitstream.ByteStreamer
	sets    bitstream.Parser
}

// read returns a unit's bytes for a muxer. A keyframe's stored parameter sets take effect first.
func (h *headers) read(u unit) []byte {
	if u.stream != h.stream {
		*h = headers{stream: u.stream}
		h.configure(u.stream.Parameters.ExtraData())
		runtime.KeepAlive(u.stream)
	}
	if u.sets != nil {
		if len(u.sets.ExtraData) > 0 && !bytes.Equal(u.sets.ExtraData, h.extraData) {
			h.configure(u.sets.ExtraData)
		}
		if !bytes.Equal(u.sets.Prefix, h.prefix) {
			h.prefix = u.sets.Prefix
			h.toByteStream(h.prefix)
		}
	}
	return h.toByteStream(u.data)
}

func (h *headers) configure(extraData []byte) {
	h.extraData = bytes.Clone(extraData)
	h.prefix = nil
	h.framing, _ = bitstream.NewParser(h.stream.Codec, false, extraData).(bitstream.ByteStreamer)
	if h.framing != nil {
		h.sets = bitstream.NewParser(h.stream.Codec, false, nil)
		h.sets.Parse(h.framing.AppendParameterSets(nil), false)
	}
}

func (h *headers) toByteStream(data []byte) []byte {
	if h.framing == nil {
		return data
	}
	data = h.framing.AppendPacket(nil, data)
	h.sets.Parse(data, false)
	return data
}

// forFile returns the extra data of a file that starts at the latest packet, and that packet with any headers that the
// extra data does not hold.
func (h *headers) forFile(packet []byte) (extraData, keyframe []byte) {
	if h.framing == nil {
		return h.extraData, slices.Concat(h.prefix, packet)
	}
	return h.parameterSets(), packet
}

// parameterSets returns the sets of H.264 or HEVC that are in force, as a byte stream. It is nil for other codecs.
func (h *headers) parameterSets() []byte {
	if h.framing == nil {
		return nil
	}
	return h.sets.ParameterSets().Prefix
}

// format is what must stay the same within a file.
type format struct {
	codec         string
	width, height int
	// sequence is the sequence parameter sets, or for other codecs the configuration record.
	sequence string
}

func (h *headers) format() format {
	defer runtime.KeepAlive(h.stream)
	f := format{codec: h.stream.Codec}
	if h.framing == nil {
		f.width, f.height = h.stream.Parameters.Width(), h.stream.Parameters.Height()
		f.sequence = string(h.extraData)
		return f
	}
	const h264SPS, hevcSPS = 7, 33
	for set := range bytes.SplitSeq(h.parameterSets(), []byte{0, 0, 0, 1}) {
		if len(set) > 0 && (f.codec == "h264" && set[0]&0x1F == h264SPS || f.codec == "hevc" && set[0]>>1 == hevcSPS) {
			f.sequence += string(set)
		}
	}
	return f
}
