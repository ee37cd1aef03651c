#include "notes.h"

#include <libavutil/avstring.h>
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __typeof__(((AVFormatContext *)0)->io_open) usual_open;

// The OpenSSL in an archive or a wheel would look for authorities in the folder that it was built in.
const char *authorities(void) {
    const char *named = getenv("SSL_CERT_FILE");
    if (named && *named) return named;
    static const char *const systems[] = {
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", NULL,
    };
    const char *const *path = systems;
    while (*path && access(*path, R_OK)) path++;
    return *path;
}

static void note_open(AVFormatContext *format, AVIOContext **pb, const char *url, int status) {
    Notes *notes = format->opaque;
    Loss *loss = &notes->loss;
    pthread_mutex_lock(&lock);
    if (status >= 0) {
        if (loss->maybe_end == pb && !strcmp(loss->url, url)) loss->status = 0; // a live one's, that had yet to be made
        if (loss->maybe_end == pb) loss->maybe_end = NULL;
    } else if (!loss->status || (loss->maybe_end && loss->maybe_end != pb)) {
        // DASH asks for segments past the end. Each rendition has a pb of its own.
        int absent = status == AVERROR_HTTP_NOT_FOUND || status == AVERROR_HTTP_FORBIDDEN || status == AVERROR(ENOENT);
        loss->status = status;
        loss->maybe_end = absent && !strcmp(format->iformat->name, "dash") ? pb : NULL;
        av_strlcpy(loss->url, url, sizeof loss->url);
        notes_take_message(notes, loss->cause);
    }
    pthread_mutex_unlock(&lock);
}

static int watched_open(AVFormatContext *format, AVIOContext **pb, const char *url, int flags, AVDictionary **options) {
    Notes *notes = format->opaque;
    AVDictionary *own = NULL;
    if (!options) options = &own;
    int status = 0;
    if (notes->verifies) status = av_dict_set(options, "tls_verify", "1", 0);
    if (notes->verifies && status >= 0) status = av_dict_set(options, "ca_file", authorities(), 0);
    Notes *before = notes_listen(notes);
    if (status >= 0) status = __atomic_load_n(&usual_open, __ATOMIC_RELAXED)(format, pb, url, flags, options);
    notes_listen(before);
    // HTTP takes this option away. A file does not, and DASH would read it from its start for ever.
    const AVDictionaryEntry *offset = av_dict_get(*options, "offset", NULL, 0);
    if (status >= 0 && offset && format->iformat && !strcmp(format->iformat->name, "dash"))
        avio_seek(*pb, strtoll(offset->value, NULL, 10), SEEK_SET);
    av_dict_free(&own);
    int is_playlist = format->iformat && av_match_name(format->iformat->name, "hls,dash");
    if (is_playlist && status != AVERROR_EXIT) note_open(format, pb, url, status);
    return status;
}

void watch_opens(AVFormatContext *format) {
    __atomic_store_n(&usual_open, format->io_open, __ATOMIC_RELAXED);
    format->io_open = watched_open;
}

Loss *take_loss(Notes *notes, bool is_short) {
    Loss *taken = NULL;
    pthread_mutex_lock(&lock);
    if (notes->loss.status && (is_short || !notes->loss.maybe_end)) {
        if (!(taken = malloc(sizeof *taken))) abort();
        *taken = notes->loss;
        notes->loss.status = 0;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}
