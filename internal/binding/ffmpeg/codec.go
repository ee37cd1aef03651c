package ffmpeg

/*
#include "notes.h"
#include <libavutil/hwcontext.h>

// A device's own context starts with a CUcontext and a CUstream, or with a VADisplay. Their headers are not needed for that.
static int use_hardware(AVCodecContext *codec, enum AVHWDeviceType type, const uintptr_t *handles, size_t count) {
    codec->hw_device_ctx = av_hwdevice_ctx_alloc(type);
    if (!codec->hw_device_ctx) return AVERROR(ENOSYS);
    memcpy(((AVHWDeviceContext *)codec->hw_device_ctx->data)->hwctx, handles, count * sizeof *handles);
    codec->get_format = prefer_hardware;
    return av_hwdevice_ctx_init(codec->hw_device_ctx);
}

// The opaque pointers hold numbers, which Go must not take for pointers.
static void set_packet_number(AVPacket *packet, intptr_t number) { packet->opaque = (void *)number; }
static intptr_t packet_number(const AVPacket *packet) { return (intptr_t)packet->opaque; }
static intptr_t frame_number(const AVFrame *frame) { return (intptr_t)frame->opaque; }
*/
import "C"

import (
	"cmp"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// Prepare sets a decoder up to leave cropping to us, which FFmpeg does only in part for hardware frames and only
// at aligned offsets for others, and to refuse pictures of more than maxPixels before allocating them.
func Prepare(codec *astiav.CodecContext, timeBase astiav.Rational, maxPixels int) {
	c := cCodec(codec)
	c.apply_cropping, c.pkt_timebase, c.max_pixels = 0, C.AVRational{C.int(timeBase.Num()), C.int(timeBase.Den())}, C.int64_t(maxPixels)
	c.flags |= C.AV_CODEC_FLAG_COPY_OPAQUE
}

var epoch = time.Now()

// SetArrival gives a packet a time, which a prepared decoder passes on to its picture.
func SetArrival(packet *astiav.Packet, at time.Time) {
	C.set_packet_number(cPacket(packet), C.intptr_t(at.Sub(epoch)))
}

// Arrival returns that time, or the zero time if a frame has none.
func Arrival(frame *astiav.Frame) time.Time { return arrival(C.frame_number(cFrame(frame))) }

// PacketArrival is Arrival for a packet.
func PacketArrival(packet *astiav.Packet) time.Time { return arrival(C.packet_number(cPacket(packet))) }

func arrival(since C.intptr_t) time.Time {
	if since == 0 {
		return time.Time{}
	}
	return epoch.Add(time.Duration(since))
}

// PrepareRough has a decoder give any picture at once, without the work that only its samples need.
func PrepareRough(codec *astiav.CodecContext) {
	c := cCodec(codec)
	c.skip_loop_filter, c.error_concealment = C.AVDISCARD_ALL, 0
	c.flags |= C.AV_CODEC_FLAG_OUTPUT_CORRUPT
	c.flags2 |= C.AV_CODEC_FLAG2_SHOW_ALL
}

// UseCUDA makes a watched decoder use NVDEC in a context, and copy its pictures out on a stream.
func UseCUDA(codec *astiav.CodecContext, context, stream uintptr) error {
	handles := []C.uintptr_t{C.uintptr_t(context), C.uintptr_t(stream)}
	return asError(C.use_hardware(cCodec(codec), C.AV_HWDEVICE_TYPE_CUDA, &handles[0], 2))
}

// UseVAAPI makes a watched decoder use a VADisplay. Its pool of surfaces grows for the frames that are held.
func UseVAAPI(codec *astiav.CodecContext, display uintptr) error {
	return asError(C.use_hardware(cCodec(codec), C.AV_HWDEVICE_TYPE_VAAPI, new(C.uintptr_t(display)), 1))
}

// Flush makes a decoder forget its pictures, and keeps its parameter sets.
func Flush(codec *astiav.CodecContext) { C.avcodec_flush_buffers(cCodec(codec)) }

// Tags holds what a decoder has learnt of its stream, and would keep after a flush.
func Tags(codec *astiav.CodecContext) [10]int {
	c := cCodec(codec)
	return [...]int{
		int(c.width), int(c.height), int(c.sw_pix_fmt), int(c.sample_aspect_ratio.num), int(c.sample_aspect_ratio.den),
		int(c.color_range), int(c.color_primaries), int(c.color_trc), int(c.colorspace), int(c.chroma_sample_location),
	}
}

// WithHeaders returns a copy of a packet whose data starts with a prefix, and which gives a decoder that configuration
// record unless it has one of its own.
func WithHeaders(packet *astiav.Packet, extraData, prefix []byte) (*astiav.Packet, error) {
	clone := packet.Clone()
	if len(prefix) > 0 {
		clone.Unref()
		if err := cmp.Or(clone.AllocPayload(len(prefix)+packet.Size()), clone.CopyProperties(packet)); err != nil {
			clone.Free()
			return nil, err
		}
		copy(PacketBytes(clone)[copy(PacketBytes(clone), prefix):], PacketBytes(packet))
	}
	if len(extraData) > 0 && NewExtraData(packet) == nil {
		data := C.av_packet_new_side_data(cPacket(clone), C.AV_PKT_DATA_NEW_EXTRADATA, C.size_t(len(extraData)))
		if data == nil {
			clone.Free()
			return nil, ErrNoMemory
		}
		copy(unsafe.Slice((*byte)(data), len(extraData)), extraData)
	}
	return clone, nil
}

// HasSideData reports whether a packet carries more than its bytes.
func HasSideData(packet *astiav.Packet) bool { return cPacket(packet).side_data_elems > 0 }

// PacketBytes returns a packet's data without copying it.
func PacketBytes(packet *astiav.Packet) []byte {
	p := cPacket(packet)
	return unsafe.Slice((*byte)(p.data), p.size)
}

// CopyData gives a packet a buffer of its own.
func CopyData(packet *astiav.Packet) error {
	shared := packet.Clone() // a packet that is shared is copied to be made writable
	defer shared.Free()
	return packet.MakeWritable()
}

// NewExtraData returns the codec configuration that takes effect with a packet, or nil.
func NewExtraData(packet *astiav.Packet) []byte {
	var size C.size_t
	data := C.av_packet_get_side_data(cPacket(packet), C.AV_PKT_DATA_NEW_EXTRADATA, &size)
	return unsafe.Slice((*byte)(data), size)
}
