// A strict stand-in for Intel's, Arm's and Qualcomm's OpenCL drivers, over a real CPU runtime, and for a VA-API driver.
// testdriver.go says how it is set up.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <va/va_backend.h>

#define UP(n, unit) (((n) + (unit) - 1) / (unit) * (unit))
#define HIDDEN __attribute__((visibility("hidden")))

// LOCKED holds the one lock until the end of the block.
HIDDEN extern pthread_mutex_t lock;
static inline void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)

// Reports whether a word is among the extensions and quirks that the test asked for.
HIDDEN bool has(const char *word);
HIDDEN void note(const char *format, ...);
// Logs a breach of a specification, which fails the test.
#define REJECT(code, what) (note("violation: %s: %s", __func__, what), code)

typedef struct {
    bool live;
    VADriverContextP driver;
    int fd, width, height, pitch, rows, sample_bytes, planes;
    uint8_t *bytes;
    // pending is the decoded picture that it will hold once it has been waited for, or −1.
    int pending, acquired;
    bool shared[2];
    // The size that was asked for, and whether vaGetImage has read the surface since it was written.
    int asked_width, asked_height;
    bool decompressed;
} Surface;

HIDDEN Surface *find_surface(VADisplay display, VASurfaceID id);
HIDDEN void finish_surface(Surface *surface);
HIDDEN bool is_display(void *display);
