package ffmpeg

/*
#include "notes.h"
#include <libavutil/hwcontext.h>
#include <libavutil/pixdesc.h>

// prefer_hardware is the get_format callback. If the hardware refuses the stream, FFmpeg calls it again, without the
// hardware's format in the list.
static enum AVPixelFormat prefer_hardware(AVCodecContext *codec, const enum AVPixelFormat *formats) {
    int cuda = ((AVHWDeviceContext *)codec->hw_device_ctx->data)->type == AV_HWDEVICE_TYPE_CUDA;
    for (; *formats != AV_PIX_FMT_NONE; formats++) {
        if (*formats == (cuda ? AV_PIX_FMT_CUDA : AV_PIX_FMT_VAAPI)) return *formats;
        if (!(av_pix_fmt_desc_get(*formats)->flags & AV_PIX_FMT_FLAG_HWACCEL)) break;
    }
    ((Notes *)codec->opaque)->hardware_refused = 1;
    return *formats;
}

// AVCUDADeviceContext starts with a CUcontext and a CUstream, and AVVAAPIDeviceContext starts with a VADisplay. Copying
// the handles there avoids the need for CUDA's and libva's headers.
static int use_hardware(AVCodecContext *codec, enum AVHWDeviceType type, const uintptr_t *handles, size_t count) {
    codec->hw_device_ctx = av_hwdevice_ctx_alloc(type);
    if (!codec->hw_device_ctx) return AVERROR(ENOSYS);
    memcpy(((AVHWDeviceContext *)codec->hw_device_ctx->data)->hwctx, handles, count * sizeof *handles);
    codec->get_format = prefer_hardware;
    return av_hwdevice_ctx_init(codec->hw_device_ctx);
}
*/
import "C"

import "github.com/asticode/go-astiav"

// Prepare sets up a decoder that is not open yet:
//   - It leaves cropping to the caller. FFmpeg crops hardware frames only in part, and software frames only at aligned
//     offsets.
//   - It refuses a picture of more than maxPixels before allocating the picture.
//   - It passes each packet's arrival time on to the frame. See [SetArrival].
func Prepare(codec *astiav.CodecContext, timeBase astiav.Rational, maxPixels int) {
	c := cCodec(codec)
	c.apply_cropping = 0
	c.pkt_timebase = cRational(timeBase)
	c.max_pixels = C.int64_t(maxPixels)
	c.flags |= C.AV_CODEC_FLAG_COPY_OPAQUE
}

// PrepareForProbing sets a decoder up for a caller that needs to know which pictures exist, but not their samples. The
// decoder skips the loop filter and error concealment. It outputs even damaged pictures, and pictures that precede the
// first keyframe.
func PrepareForProbing(codec *astiav.CodecContext) {
	c := cCodec(codec)
	c.skip_loop_filter = C.AVDISCARD_ALL
	c.error_concealment = 0
	c.flags |= C.AV_CODEC_FLAG_OUTPUT_CORRUPT
	c.flags2 |= C.AV_CODEC_FLAG2_SHOW_ALL
}

// UseCUDA makes a decoder use NVDEC in a CUDA context, and copy its pictures out on a CUDA stream. [WatchCodec] must
// have been called on the decoder.
func UseCUDA(codec *astiav.CodecContext, context, stream uintptr) error {
	handles := []C.uintptr_t{C.uintptr_t(context), C.uintptr_t(stream)}
	return asError(C.use_hardware(cCodec(codec), C.AV_HWDEVICE_TYPE_CUDA, &handles[0], 2))
}

// UseVAAPI makes a decoder use a VADisplay. The decoder's pool of surfaces grows while the caller holds on to frames.
// [WatchCodec] must have been called on the decoder.
func UseVAAPI(codec *astiav.CodecContext, display uintptr) error {
	return asError(C.use_hardware(cCodec(codec), C.AV_HWDEVICE_TYPE_VAAPI, new(C.uintptr_t(display)), 1))
}

// Flush empties a decoder's DPB. The decoder keeps its parameter sets.
func Flush(codec *astiav.CodecContext) { C.avcodec_flush_buffers(cCodec(codec)) }

// Tags returns the size, pixel format, aspect ratio and colour tags that a decoder has learnt from its stream, for
// comparison. These values survive a flush, so they could leak into the next stream that reuses the decoder.
func Tags(codec *astiav.CodecContext) [10]int {
	c := cCodec(codec)
	return [...]int{
		int(c.width), int(c.height), int(c.sw_pix_fmt), int(c.sample_aspect_ratio.num), int(c.sample_aspect_ratio.den),
		int(c.color_range), int(c.color_primaries), int(c.color_trc), int(c.colorspace), int(c.chroma_sample_location),
	}
}
