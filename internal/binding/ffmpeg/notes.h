#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <stdbool.h>

// Notes is what FFmpeg's callbacks have told us about one demuxer or decoder, whose opaque field points to it.
typedef struct Notes {
    char message[256];
    int hardware_refused;
    // has_logged stays set once any error has been logged.
    int has_logged;
    // opener is the handle of the Go object that opens a demuxer's parts.
    uintptr_t opener;
    struct Notes *next;
} Notes;

Notes *notes_new(void);
void notes_free(Notes *notes);
void notes_take_message(Notes *notes, char *message);
Notes *notes_listen(Notes *notes);
void notes_capture_log(void);
enum AVPixelFormat prefer_hardware(AVCodecContext *codec, const enum AVPixelFormat *formats);
