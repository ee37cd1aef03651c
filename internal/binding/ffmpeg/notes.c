#include "notes.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// Other code in the process may use the opaque fields too, so an opaque pointer is followed only if it is in this list.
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

bool notes_take_skipped_slice(Notes *notes) {
    pthread_mutex_lock(&lock);
    bool skipped = notes->skipped_slice;
    notes->skipped_slice = false;
    pthread_mutex_unlock(&lock);
    return skipped;
}

static _Thread_local Notes *thread_notes;

void notes_set_for_thread(Notes *notes) { thread_notes = notes; }

// Returns the opaque field of the demuxer or codec that a log context belongs to, or NULL.
static void *opaque_of(void *context) {
    while (context) {
        const AVClass *class = *(const AVClass **)context;
        if (!class) break;
        if (class == avformat_get_class()) return ((AVFormatContext *)context)->opaque;
        if (class == avcodec_get_class()) return ((AVCodecContext *)context)->opaque;
        if (!class->parent_log_context_offset) break;
        context = *(void **)((char *)context + class->parent_log_context_offset);
    }
    return NULL;
}

// This warning is the HEVC decoder's only sign of a slice that it could not decode. Its argument is the NAL unit's type.
static bool is_skipped_slice(const char *format, va_list args) {
    const int first_non_vcl_type = 32;
    return !strcmp(format, "Skipping invalid undecodable NALU: %d\n") && va_arg(args, int) < first_non_vcl_type;
}

// Keeps only the first error, because later errors are usually its consequences.
static void on_log(void *context, int level, const char *format, va_list args) {
    bool is_error = (level & 0xFF) <= AV_LOG_ERROR;
    if (!is_error && !is_skipped_slice(format, args)) return;
    void *opaque = thread_notes ? thread_notes : opaque_of(context);
    if (!opaque) return;
    pthread_mutex_lock(&lock);
    for (Notes *notes = all; notes; notes = notes->next) {
        if (notes != opaque) continue;
        if (!is_error) {
            notes->skipped_slice = true;
        } else if (!notes->message[0]) {
            vsnprintf(notes->message, sizeof notes->message, format, args);
            notes->has_logged = 1;
        }
    }
    pthread_mutex_unlock(&lock);
}

void notes_capture_log(void) { av_log_set_callback(on_log); }
