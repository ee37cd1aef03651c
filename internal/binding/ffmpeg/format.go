package ffmpeg

/*
#include <stdlib.h>
#include <libavformat/avformat.h>

static int find_stream_info(AVFormatContext *format, int64_t max_pixels) {
    unsigned count = format->nb_streams;
    AVDictionary **options = calloc(count + 1, sizeof *options);
    if (!options) return AVERROR(ENOMEM);
    for (unsigned i = 0; i < count; i++) {
        av_dict_set_int(&options[i], "max_pixels", max_pixels, 0);
        av_dict_set(&options[i], "skip_loop_filter", "all", 0); // the pictures are thrown away
    }
    int status = avformat_find_stream_info(format, options);
    for (unsigned i = 0; i < count; i++) av_dict_free(&options[i]);
    free(options);
    return status;
}
*/
import "C"

import (
	"slices"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// FindStreamInfo probes the streams without decoding any picture of more than maxPixels. go-astiav's method cannot do
// that, because it passes a single dictionary where FFmpeg reads one dictionary for each stream.
func FindStreamInfo(format *astiav.FormatContext, maxPixels int) error {
	return asError(C.find_stream_info(cFormat(format), C.int64_t(maxPixels)))
}

// LimitProbing bounds the duration of video that FindStreamInfo waits for.
func LimitProbing(format *astiav.FormatContext, length time.Duration) {
	cFormat(format).max_analyze_duration = C.int64_t(length.Microseconds())
}

// ReadFailed reports whether the input had an I/O error, as opposed to bytes that the demuxer could not understand.
func ReadFailed(format *astiav.FormatContext) bool {
	pb := cFormat(format).pb
	return pb == nil || pb.error < 0
}

// Size returns the input's length in bytes, or a negative number if the length is unknown.
func Size(format *astiav.FormatContext) int64 {
	if pb := cFormat(format).pb; pb != nil {
		return int64(C.avio_size(pb))
	}
	return -1
}

// Seekable reports whether the input can be read out of order.
func Seekable(format *astiav.FormatContext) bool {
	pb := cFormat(format).pb
	return pb != nil && pb.seekable&C.AVIO_SEEKABLE_NORMAL != 0
}

// MoovFollowsData reports whether the demuxer has read past a stream's packets to reach the headers, and cannot get
// back to them. That happens when an MP4 whose moov box comes last is read from an input that cannot seek.
func MoovFollowsData(format *astiav.FormatContext) bool {
	if Seekable(format) {
		return false
	}
	pb := cFormat(format).pb
	return slices.ContainsFunc(format.Streams(), func(s *astiav.Stream) bool {
		buffered := int64(uintptr(unsafe.Pointer(pb.buf_end)) - uintptr(unsafe.Pointer(pb.buffer)))
		bufferStart, bufferEnd := int64(pb.pos)-buffered, int64(pb.pos)
		entries := Entries(s)
		return len(entries) > 0 && bufferEnd > entries[len(entries)-1].End && bufferStart > entries[0].Position
	})
}

// IsTile reports whether a stream is one piece of a larger picture, as in a phone's HEIC photo.
func IsTile(format *astiav.FormatContext, stream *astiav.Stream) bool {
	return slices.ContainsFunc(streamGroups(format), func(group *C.AVStreamGroup) bool {
		return isTileGrid(group) && slices.Contains(unsafe.Slice(group.streams, group.nb_streams), cStream(stream))
	})
}

// IsMainlyTiles reports whether a file's primary picture is made of tiles, whatever other pictures the file has.
func IsMainlyTiles(format *astiav.FormatContext) bool {
	return slices.ContainsFunc(streamGroups(format), func(group *C.AVStreamGroup) bool {
		return isTileGrid(group) && group.disposition&C.AV_DISPOSITION_DEFAULT != 0
	})
}

func streamGroups(format *astiav.FormatContext) []*C.AVStreamGroup {
	f := cFormat(format)
	return unsafe.Slice(f.stream_groups, f.nb_stream_groups)
}

func isTileGrid(group *C.AVStreamGroup) bool {
	return group._type == C.AV_STREAM_GROUP_PARAMS_TILE_GRID
}
