// Loaded before the C library, this makes /dev/video99 a camera of 25 frames/s, and a name server that never answers.
// The camera is plugged in while the file that CAMERA names exists. Each frame is grey, one level up from the last.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 32, BYTES = 2 * WIDTH * HEIGHT, BUFFERS = 8, INTERVAL = 40000 };

static int camera = -1, level = 16;
static _Atomic int queued[BUFFERS];
static long due;

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **result) {
    for (;;) pause();
}

static int fail(int cause) { return errno = cause, -1; }

int open64(const char *path, int flags, ...) {
    va_list args;
    va_start(args, flags);
    int mode = va_arg(args, int);
    va_end(args);
    if (strcmp(path, "/dev/video99")) return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (access(getenv("CAMERA"), F_OK)) return -1;
    camera = memfd_create("camera", 0);
    return ftruncate(camera, BUFFERS * BYTES) ? -1 : camera;
}
int open(const char *, int, ...) __attribute__((alias("open64")));

static int dequeue(struct v4l2_buffer *buffer) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long now = time.tv_sec * 1000000 + time.tv_nsec / 1000;
    if (access(getenv("CAMERA"), F_OK)) return fail(ENODEV);
    for (buffer->index = 0; now >= due && buffer->index < BUFFERS; buffer->index++) {
        if (!queued[buffer->index]) continue;
        unsigned char pixels[BYTES];
        for (int i = 0; i < BYTES; i++) pixels[i] = i % 2 ? 128 : level;
        level++, due = now + INTERVAL, queued[buffer->index] = 0;
        buffer->bytesused = pwrite(camera, pixels, BYTES, buffer->index * BYTES);
        buffer->timestamp = (struct timeval){time.tv_sec, time.tv_nsec / 1000};
        return 0;
    }
    return fail(EAGAIN);
}

int ioctl(int fd, unsigned long request, void *argument) {
    struct v4l2_buffer *buffer = argument;
    if (fd != camera || (request >> 8 & 0xFF) != 'V') return syscall(SYS_ioctl, fd, request, argument);
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP: ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING; return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT: ((struct v4l2_format *)argument)->fmt.pix = (struct v4l2_pix_format){WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE}; return 0;
    case VIDIOC_G_PARM: ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, 25}; return 0;
    case VIDIOC_G_INPUT: *(int *)argument = 0; return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers *)argument)->count = BUFFERS; return 0;
    case VIDIOC_QUERYBUF: buffer->length = BYTES, buffer->m.offset = buffer->index * BYTES; return 0;
    case VIDIOC_QBUF: queued[buffer->index] = 1; return 0;
    case VIDIOC_DQBUF: return dequeue(buffer);
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF: return 0;
    default: return fail(ENOTTY);
    }
}
