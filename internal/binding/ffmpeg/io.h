#include <libavformat/avformat.h>
#include <stdbool.h>

// Returns an AVIOContext that reads from the Go stream that the cgo handle refers to. The strings are copied.
AVIOContext *io_new(uintptr_t handle, bool seekable, const char *location, const char *mime_type);
uintptr_t io_handle(AVIOContext *pb);
void io_free(AVIOContext *pb);
// Makes a demuxer read from pb, which may be NULL, and open every other file through the Go object behind opener.
void io_take_over(AVFormatContext *format, AVIOContext *pb, uintptr_t opener);
