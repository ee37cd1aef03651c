#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <stdbool.h>

// Notes holds what FFmpeg's callbacks have reported about one demuxer or decoder. The opaque field of the
// AVFormatContext or AVCodecContext points to it.
typedef struct Notes {
    // message is the first error since notes_take_message was last called.
    char message[256];
    int hardware_refused;
    // has_logged stays set once any error has been logged.
    int has_logged;
    // skipped_slice is set if the HEVC decoder has skipped a slice since notes_take_skipped_slice was last called.
    bool skipped_slice;
    // opener is the handle of the Go object that opens a demuxer's parts.
    uintptr_t opener;
    struct Notes *next;
} Notes;

Notes *notes_new(void);
void notes_free(Notes *notes);
void notes_take_message(Notes *notes, char *message);
bool notes_take_skipped_slice(Notes *notes);
// Sends every error that the calling thread logs to the notes, until it is called with NULL.
void notes_set_for_thread(Notes *notes);
void notes_capture_log(void);
