#include "_cgo_export.h"
#include "notes.h"
#include <libavutil/opt.h>

enum { BUFFER_BYTES = 32 << 10 };

// Stream takes the place of FFmpeg's HTTP protocol as the child of an AVIOContext. Demuxers read two options from that
// child: the URL after redirects, and the media type.
typedef struct {
    const AVClass *class;
    char *location, *mime_type;
    uintptr_t handle;
} Stream;

static const AVOption stream_options[] = {
    {"location", NULL, offsetof(Stream, location), AV_OPT_TYPE_STRING},
    {"mime_type", NULL, offsetof(Stream, mime_type), AV_OPT_TYPE_STRING},
    {NULL},
};
static const AVClass stream_class = {
    .class_name = "Stream",
    .item_name = av_default_item_name,
    .option = stream_options,
    .version = LIBAVUTIL_VERSION_INT,
};

static void *next_child(void *pb, void *previous) { return previous ? NULL : ((AVIOContext *)pb)->opaque; }

static const AVClass context_class = {
    .class_name = "AVIOContext",
    .item_name = av_default_item_name,
    .child_next = next_child,
    .version = LIBAVUTIL_VERSION_INT,
};

static int read_stream(void *stream, uint8_t *to, int size) {
    return vidinferReadStream(((Stream *)stream)->handle, to, size);
}

static int64_t seek_stream(void *stream, int64_t offset, int whence) {
    return vidinferSeekStream(((Stream *)stream)->handle, offset, whence & ~AVSEEK_FORCE);
}

AVIOContext *io_new(uintptr_t handle, bool seekable, const char *location, const char *mime_type) {
    Stream *stream = av_malloc(sizeof *stream);
    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    AVIOContext *pb = avio_alloc_context(buffer, BUFFER_BYTES, 0, stream, read_stream, NULL, seek_stream);
    if (!stream || !buffer || !pb) abort();
    *stream = (Stream){&stream_class, av_strdup(location), av_strdup(mime_type), handle};
    pb->seekable = seekable ? AVIO_SEEKABLE_NORMAL : 0;
    if (*location) pb->av_class = &context_class;
    return pb;
}

uintptr_t io_handle(AVIOContext *pb) { return ((Stream *)pb->opaque)->handle; }

void io_free(AVIOContext *pb) {
    av_opt_free(pb->opaque);
    av_free(pb->opaque);
    av_free(pb->buffer);
    avio_context_free(&pb);
}

static int open_part(AVFormatContext *format, AVIOContext **pb, const char *url, int flags, AVDictionary **options) {
    // A demuxer may pass this callback on to a nested demuxer, which has no Notes in its opaque field.
    if ((flags & AVIO_FLAG_WRITE) || !format->opaque) return AVERROR(EPERM);
    return vidinferOpenPart(((Notes *)format->opaque)->opener, pb, (char *)url, options ? *options : NULL);
}

static int close_part(AVFormatContext *format, AVIOContext *pb) {
    if (pb) vidinferClosePart(io_handle(pb));
    return 0;
}

void io_take_over(AVFormatContext *format, AVIOContext *pb, uintptr_t opener) {
    ((Notes *)format->opaque)->opener = opener;
    format->pb = pb;
    format->io_open = open_part;
    format->io_close2 = close_part;
}
