#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <stdbool.h>

// Loss is a part of a playlist that did not open, unless status is 0.
typedef struct {
    int status;
    char url[4096], cause[256];
    // maybe_end is set while nothing after it has opened.
    AVIOContext **maybe_end;
} Loss;

// Notes is what FFmpeg's callbacks have told us about one demuxer or decoder, whose opaque field points to it.
typedef struct Notes {
    char message[256];
    int hardware_refused;
    bool verifies, cut;
    Loss loss;
    struct Notes *next;
} Notes;

Notes *notes_new(void);
void notes_free(Notes *notes);
void notes_take_message(Notes *notes, char *message);
Notes *notes_listen(Notes *notes);
void notes_fetch(Notes *notes);
void notes_capture_log(void);
enum AVPixelFormat prefer_hardware(AVCodecContext *codec, const enum AVPixelFormat *formats);

const char *authorities(void);
void watch_opens(AVFormatContext *format);
// The caller frees the loss.
Loss *take_loss(Notes *notes, bool is_short);
