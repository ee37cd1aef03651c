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

// Keeps only the first error, because later errors are usually its consequences.
static void on_log(void *context, int level, const char *format, va_list args) {
    if ((level & 0xFF) > AV_LOG_ERROR) return;
    void *opaque = thread_notes ? thread_notes : opaque_of(context);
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
