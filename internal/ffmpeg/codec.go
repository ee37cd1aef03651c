package ffmpeg

/*
#include "notes.h"
#include <libavutil/hwcontext.h>

// The start of AVCUDADeviceContext, whose own header needs CUDA's.
typedef struct { uintptr_t context, stream; } CUDADevice;

static int use_cuda(AVCodecContext *codec, uintptr_t context, uintptr_t stream) {
    codec->hw_device_ctx = av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA);
    if (!codec->hw_device_ctx) return AVERROR(ENOSYS);
    *(CUDADevice *)((AVHWDeviceContext *)codec->hw_device_ctx->data)->hwctx = (CUDADevice){context, stream};
    codec->get_format = prefer_cuda;
    return av_hwdevice_ctx_init(codec->hw_device_ctx);
}
*/
import "C"

import (
	"unsafe"

	"github.com/asticode/go-astiav"
)

// Prepare sets a decoder up to leave cropping to us, which FFmpeg does only in part for hardware frames and only
// at aligned offsets for others, and to refuse pictures of more than maxPixels before allocating them.
func Prepare(codec *astiav.CodecContext, stream *astiav.Stream, maxPixels int) {
	c := cCodec(codec)
	c.apply_cropping, c.pkt_timebase, c.max_pixels = 0, cStream(stream).time_base, C.int64_t(maxPixels)
}

// UseCUDA makes a watched decoder use NVDEC in a context, and copy its pictures out on a stream.
func UseCUDA(codec *astiav.CodecContext, context, stream uintptr) error {
	return asError(C.use_cuda(cCodec(codec), C.uintptr_t(context), C.uintptr_t(stream)))
}

// Flush makes a decoder forget its pictures, and keeps its parameter sets.
func Flush(codec *astiav.CodecContext) { C.avcodec_flush_buffers(cCodec(codec)) }

// SkipFrames says which pictures of the packets to come are left undecoded.
func SkipFrames(codec *astiav.CodecContext, which astiav.Discard) {
	cCodec(codec).skip_frame = int32(which)
}

// PacketBytes returns a packet's data without copying it.
func PacketBytes(packet *astiav.Packet) []byte {
	p := cPacket(packet)
	return unsafe.Slice((*byte)(p.data), p.size)
}

// NewExtraData returns the codec configuration that takes effect with a packet, or nil.
func NewExtraData(packet *astiav.Packet) []byte {
	var size C.size_t
	data := C.av_packet_get_side_data(cPacket(packet), C.AV_PKT_DATA_NEW_EXTRADATA, &size)
	return unsafe.Slice((*byte)(data), size)
}
