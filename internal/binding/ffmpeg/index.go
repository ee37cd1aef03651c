package ffmpeg

/*
#include <libavformat/avformat.h>

typedef struct {
    int64_t position, dts;
    int size, flags;
} Entry;

// The entries are copied in C, because cgo cannot read bit fields, and a cgo call for each entry would be slow.
static void copy_entries(AVStream *stream, Entry *to, int count) {
    for (int i = 0; i < count; i++) {
        const AVIndexEntry *entry = avformat_index_get_entry(stream, i);
        to[i] = (Entry){entry->pos, entry->timestamp, entry->size, entry->flags};
    }
}
*/
import "C"

import (
	"unsafe"

	"github.com/asticode/go-astiav"
)

// IndexEntry is a packet as the container's index lists it.
type IndexEntry struct {
	Position, End, DTS int64
	// A Hidden packet is decoded, but an edit list cuts it from the presentation.
	Key, Hidden bool
}

// IndexLength counts the entries of a stream's index.
func IndexLength(stream *astiav.Stream) int {
	return int(C.avformat_index_get_entries_count(cStream(stream)))
}

// Entries returns a copy of a stream's index.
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
