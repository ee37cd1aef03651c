package ffmpeg

/*
#include <stdlib.h>
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/dovi_meta.h>
#include <libavutil/timecode.h>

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

typedef struct {
    int64_t position, dts;
    int size, flags;
} Entry;

// cgo cannot read bit fields, and a call for each entry would be slow.
static void copy_entries(AVStream *stream, Entry *to, int count) {
    for (int i = 0; i < count; i++) {
        const AVIndexEntry *entry = avformat_index_get_entry(stream, i);
        to[i] = (Entry){entry->pos, entry->timestamp, entry->size, entry->flags};
    }
}
*/
import "C"

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/asticode/go-astiav"
)

// Version is FFmpeg's.
func Version() string { return C.GoString(C.av_version_info()) }

// FindStreamInfo probes the streams without decoding any picture of more than maxPixels. go-astiav's passes one
// dictionary where FFmpeg reads one for each stream.
func FindStreamInfo(format *astiav.FormatContext, maxPixels int) error {
	return asError(C.find_stream_info(cFormat(format), C.int64_t(maxPixels)))
}

func asError(status C.int) error {
	if status < 0 {
		return astiav.Error(status)
	}
	return nil
}

// ReadFailed reports whether the input's bytes could not be had, rather than understood.
func ReadFailed(format *astiav.FormatContext) bool {
	pb := cFormat(format).pb
	return pb == nil || pb.error < 0
}

// StreamFacts is what go-astiav does not tell of a stream.
type StreamFacts struct {
	// ReorderDelay is the most frames that are decoded before a frame and shown after it, as far as the stream's start tells.
	ReorderDelay int
	// The container's crop, in pixels from each edge.
	Top, Bottom, Left, Right int
	Interlaced               bool
	// IntraOnly is set for a codec whose every picture stands alone.
	IntraOnly bool
	// DolbyIPT is set for Dolby Vision whose base layer is compatible with nothing else, as in profile 5.
	DolbyIPT bool
	// CodedRate is the frame rate that the bitstream states, or 0.
	CodedRate astiav.Rational
}

// DescribeStream reads a stream's parameters.
func DescribeStream(stream *astiav.Stream) StreamFacts {
	p := cStream(stream).codecpar
	facts := StreamFacts{
		ReorderDelay: int(p.video_delay), Interlaced: p.field_order > C.AV_FIELD_PROGRESSIVE,
		CodedRate: astiav.NewRational(int(p.framerate.num), int(p.framerate.den)),
	}
	if codec := C.avcodec_descriptor_get(p.codec_id); codec != nil {
		facts.IntraOnly = codec.props&C.AV_CODEC_PROP_INTRA_ONLY != 0
	}
	if side := C.av_packet_side_data_get(p.coded_side_data, p.nb_coded_side_data, C.AV_PKT_DATA_FRAME_CROPPING); side != nil && side.size >= 16 {
		bytes := unsafe.Slice((*byte)(side.data), side.size)
		for i, edge := range []*int{&facts.Top, &facts.Bottom, &facts.Left, &facts.Right} {
			*edge = int(binary.LittleEndian.Uint32(bytes[4*i:]))
		}
	}
	if side := C.av_packet_side_data_get(p.coded_side_data, p.nb_coded_side_data, C.AV_PKT_DATA_DOVI_CONF); side != nil {
		record := (*C.AVDOVIDecoderConfigurationRecord)(unsafe.Pointer(side.data))
		facts.DolbyIPT = record.dv_bl_signal_compatibility_id == 0 && slices.Contains([]C.uint8_t{5, 10, 20}, record.dv_profile)
	}
	return facts
}

// DecoderKey is the same for two streams only if a decoder would be set up alike for both.
func DecoderKey(stream *astiav.Stream) string {
	p := cStream(stream).codecpar
	key := fmt.Appendln(nil, p.codec_id, p.codec_tag, p.format, p.profile, p.level, p.width, p.height, p.sample_aspect_ratio, p.field_order,
		p.color_range, p.color_primaries, p.color_trc, p.color_space, p.chroma_location, p.video_delay, cStream(stream).time_base,
		unsafe.Slice((*byte)(p.extradata), p.extradata_size))
	for _, side := range unsafe.Slice(p.coded_side_data, p.nb_coded_side_data) {
		if side._type != C.AV_PKT_DATA_CPB_PROPERTIES { // only bit rates
			key = fmt.Appendln(key, side._type, unsafe.Slice((*byte)(side.data), side.size))
		}
	}
	return string(key)
}

// LimitProbing bounds how much of the stream FindStreamInfo waits for.
func LimitProbing(format *astiav.FormatContext, length time.Duration) {
	cFormat(format).max_analyze_duration = C.int64_t(length.Microseconds())
}

// IsTile reports whether a stream is one piece of a larger picture, as in a phone's HEIC photo.
func IsTile(format *astiav.FormatContext, stream *astiav.Stream) bool {
	f := cFormat(format)
	for _, group := range unsafe.Slice(f.stream_groups, f.nb_stream_groups) {
		for _, member := range unsafe.Slice(group.streams, group.nb_streams) {
			if group._type == C.AV_STREAM_GROUP_PARAMS_TILE_GRID && member == cStream(stream) {
				return true
			}
		}
	}
	return false
}

// IsMainlyTiles reports whether a file's primary picture is made of tiles, whatever other pictures it has.
func IsMainlyTiles(format *astiav.FormatContext) bool {
	f := cFormat(format)
	return slices.ContainsFunc(unsafe.Slice(f.stream_groups, f.nb_stream_groups), func(group *C.AVStreamGroup) bool {
		return group._type == C.AV_STREAM_GROUP_PARAMS_TILE_GRID && group.disposition&C.AV_DISPOSITION_DEFAULT != 0
	})
}

// Size is the input's length in bytes, or negative if that is unknown.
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

// IsPastItsData reports whether the headers have been read from beyond the last packet, with no way back.
func IsPastItsData(format *astiav.FormatContext) bool {
	pb := cFormat(format).pb
	return !Seekable(format) && slices.ContainsFunc(format.Streams(), func(s *astiav.Stream) bool {
		buffered := int64(uintptr(unsafe.Pointer(pb.buf_end)) - uintptr(unsafe.Pointer(pb.buffer)))
		entries := Entries(s)
		return len(entries) > 0 && int64(pb.pos) > entries[len(entries)-1].End && int64(pb.pos)-buffered > entries[0].Position
	})
}

// IndexEntry is a packet as the container's index lists it.
type IndexEntry struct {
	Position, End, DTS int64
	// Hidden packets are decoded but cut out by an edit list.
	Key, Hidden bool
}

// IndexLength counts a stream's index entries.
func IndexLength(stream *astiav.Stream) int {
	return int(C.avformat_index_get_entries_count(cStream(stream)))
}

// Entries returns a stream's index.
func Entries(stream *astiav.Stream) []IndexEntry {
	raw := make([]C.Entry, IndexLength(stream))
	C.copy_entries(cStream(stream), unsafe.SliceData(raw), C.int(len(raw)))
	entries := make([]IndexEntry, len(raw))
	for i, e := range raw {
		entries[i] = IndexEntry{
			Position: int64(e.position), End: int64(e.position) + int64(e.size), DTS: int64(e.dts),
			Key: e.flags&C.AVINDEX_KEYFRAME != 0, Hidden: e.flags&C.AVINDEX_DISCARD_FRAME != 0,
		}
	}
	return entries
}

// Rational is the nearest fraction to a rate, such as 30000/1001.
func Rational(rate float64) astiav.Rational {
	fraction := C.av_d2q(C.double(rate), 1<<24)
	return astiav.NewRational(int(fraction.num), int(fraction.den))
}

// Timecode counts frames from an SMPTE timecode.
type Timecode struct{ c C.AVTimecode }

// ParseTimecode returns nil if the text is not a timecode at that rate.
func ParseTimecode(text string, rate astiav.Rational) *Timecode {
	t, start := new(Timecode), C.CString(text)
	defer C.free(unsafe.Pointer(start))
	if C.av_timecode_init_from_string(&t.c, C.AVRational{C.int(rate.Num()), C.int(rate.Den())}, start, nil) < 0 {
		return nil
	}
	t.c.flags |= C.AV_TIMECODE_FLAG_24HOURSMAX
	return t
}

// At returns a frame's timecode, or "" for a nil Timecode.
func (t *Timecode) At(frame int) string {
	if t == nil {
		return ""
	}
	var text [C.AV_TIMECODE_STR_SIZE]C.char
	return C.GoString(C.av_timecode_make_string(&t.c, &text[0], C.int(frame)))
}

// Reorders reports whether the decoder may show pictures in another order than it gets them.
func (f StreamFacts) Reorders() bool { return f.ReorderDelay > 0 }
