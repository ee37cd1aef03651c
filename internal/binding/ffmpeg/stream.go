package ffmpeg

// #include <libavcodec/avcodec.h>
// #include <libavformat/avformat.h>
// #include <libavutil/dovi_meta.h>
import "C"

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// StreamFacts holds the parameters of a stream that go-astiav does not expose.
type StreamFacts struct {
	// ReorderDelay is the maximum number of frames that precede a frame in decoding order and follow it in display order,
	// as far as the start of the stream shows.
	ReorderDelay int
	// The container's crop, in pixels from each edge.
	Top, Bottom, Left, Right int
	Interlaced               bool
	// IntraOnly is set for a codec in which no picture refers to another.
	IntraOnly bool
	// DolbyIPT is set for Dolby Vision whose base layer is compatible with nothing else, as in profile 5.
	DolbyIPT bool
	// CodedRate is the frame rate that the bitstream states, or 0.
	CodedRate astiav.Rational
}

// Reorders reports whether display order may differ from decoding order.
func (f StreamFacts) Reorders() bool { return f.ReorderDelay > 0 }

// DescribeStream reads a stream's parameters.
func DescribeStream(stream *astiav.Stream) StreamFacts {
	p := cStream(stream).codecpar
	facts := StreamFacts{
		ReorderDelay: int(p.video_delay),
		Interlaced:   p.field_order > C.AV_FIELD_PROGRESSIVE,
		CodedRate:    goRational(p.framerate),
	}
	if codec := C.avcodec_descriptor_get(p.codec_id); codec != nil {
		facts.IntraOnly = codec.props&C.AV_CODEC_PROP_INTRA_ONLY != 0
	}
	if side := codedSideData(p, C.AV_PKT_DATA_FRAME_CROPPING); side != nil && side.size >= 16 {
		bytes := unsafe.Slice((*byte)(side.data), side.size)
		for i, edge := range []*int{&facts.Top, &facts.Bottom, &facts.Left, &facts.Right} {
			*edge = int(binary.LittleEndian.Uint32(bytes[4*i:]))
		}
	}
	if side := codedSideData(p, C.AV_PKT_DATA_DOVI_CONF); side != nil {
		record := (*C.AVDOVIDecoderConfigurationRecord)(unsafe.Pointer(side.data))
		profileAllowsIPT := slices.Contains([]C.uint8_t{5, 10, 20}, record.dv_profile)
		facts.DolbyIPT = profileAllowsIPT && record.dv_bl_signal_compatibility_id == 0
	}
	return facts
}

func codedSideData(p *C.AVCodecParameters, kind C.enum_AVPacketSideDataType) *C.AVPacketSideData {
	return C.av_packet_side_data_get(p.coded_side_data, p.nb_coded_side_data, kind)
}

// DecoderKey returns a key for the decoder cache. Two streams have the same key only if a decoder would be set up
// identically for both.
func DecoderKey(stream *astiav.Stream) string {
	p := cStream(stream).codecpar
	key := fmt.Appendln(nil,
		p.codec_id, p.codec_tag, p.format, p.profile, p.level, p.width, p.height, p.sample_aspect_ratio, p.field_order,
		p.color_range, p.color_primaries, p.color_trc, p.color_space, p.chroma_location,
		p.video_delay, cStream(stream).time_base, unsafe.Slice((*byte)(p.extradata), p.extradata_size))
	for _, side := range unsafe.Slice(p.coded_side_data, p.nb_coded_side_data) {
		if side._type != C.AV_PKT_DATA_CPB_PROPERTIES { // bit rates do not affect the decoder
			key = fmt.Appendln(key, side._type, unsafe.Slice((*byte)(side.data), side.size))
		}
	}
	return string(key)
}
