#include <libavformat/avformat.h>
#include <stdbool.h>

// The strings are the caller's. The handle is of a Go stream.
AVIOContext *io_new(uintptr_t handle, bool seekable, const char *location, const char *mime_type);
uintptr_t io_handle(AVIOContext *pb);
void io_free(AVIOContext *pb);
void io_take_over(AVFormatContext *format, AVIOContext *pb, uintptr_t opener);
