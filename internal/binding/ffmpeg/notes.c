#include "notes.h"

#include <libavutil/hwcontext.h>
#include <libavutil/pixdesc.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Other code in the process may use opaque too, so only pointers in this list are followed.
static Notes *all;

Notes *notes_new(void) {
    Notes *notes = calloc(1, sizeof *notes);
    if (!notes) abort();
    pthread_mutex_lock(&lock);
    notes->next = all;
    all = notes;
    pthread_mutex_unlock(&lock);
    return notes;
}

void notes_free(Notes *notes) {
    pthread_mutex_lock(&lock);
    Notes **link = &all;
    while (*link != notes) link = &(*link)->next;
    *link = notes->next;
    pthread_mutex_unlock(&lock);
    free(notes);
}

void notes_take_message(Notes *notes, char *message) {
    pthread_mutex_lock(&lock);
    strcpy(message, notes->message);
    notes->message[0] = 0;
    pthread_mutex_unlock(&lock);
}

static _Thread_local Notes *listening;

Notes *notes_listen(Notes *notes) {
    Notes *before = listening;
    listening = notes;
    return before;
}

static void *opaque_of(void *context) {
    while (context) {
        const AVClass *class = *(const AVClass **)context;
        if (!class) break;
        if (class == avformat_get_class()) return ((AVFormatContext *)context)->opaque;
        if (class == avcodec_get_class()) return ((AVCodecContext *)context)->opaque;
        context = class->parent_log_context_offset ? *(void **)((char *)context + class->parent_log_context_offset) : NULL;
    }
    return NULL;
}

// Keeps the first error, which is the cause of those that follow.
static void on_log(void *context, int level, const char *format, va_list args) {
    if ((level & 0xFF) > AV_LOG_ERROR) return;
    void *opaque = listening ? listening : opaque_of(context);
    if (!opaque) return;
    pthread_mutex_lock(&lock);
    for (Notes *notes = all; notes; notes = notes->next)
        if (notes == opaque && !notes->message[0]) {
            vsnprintf(notes->message, sizeof notes->message, format, args);
            notes->has_logged = 1;
        }
    pthread_mutex_unlock(&lock);
}

void notes_capture_log(void) { av_log_set_callback(on_log); }

// FFmpeg asks again, without the hardware's format in the list, when the hardware turns the stream down.
enum AVPixelFormat prefer_hardware(AVCodecContext *codec, const enum AVPixelFormat *formats) {
    int cuda = ((AVHWDeviceContext *)codec->hw_device_ctx->data)->type == AV_HWDEVICE_TYPE_CUDA;
    for (; *formats != AV_PIX_FMT_NONE; formats++) {
        if (*formats == (cuda ? AV_PIX_FMT_CUDA : AV_PIX_FMT_VAAPI)) return *formats;
        if (!(av_pix_fmt_desc_get(*formats)->flags & AV_PIX_FMT_FLAG_HWACCEL)) break;
    }
    ((Notes *)codec->opaque)->hardware_refused = 1;
    return *formats;
}
