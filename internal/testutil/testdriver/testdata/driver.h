// A strict mock of Intel's, Arm's and Qualcomm's OpenCL drivers, over a real CPU runtime, and a mock VA-API driver.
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

// LOCKED holds the global lock until the end of the block.
HIDDEN extern pthread_mutex_t lock;
static inline void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)

// Reports whether a word is among the extensions and quirks that the test asked for.
HIDDEN bool has(const char *word);
// Appends a line to the log that the test reads.
HIDDEN void note(const char *format, ...);
// Logs a breach of a specification, which fails the test, and evaluates to the code.
#define REJECT(code, what) (note("violation: %s: %s", __func__, what), code)

typedef struct {
    bool live;
    VADriverContextP driver;
    int fd, width, height, pitch, rows, sample_bytes, planes;
    uint8_t *bytes;
    // pending is the number of the picture that the surface will hold once it has been waited for, or −1.
    int pending;
    // acquired counts the planes that OpenCL has acquired, and shared says which planes have an OpenCL image.
    int acquired;
    bool shared[2];
    // The size that was asked for, and whether vaGetImage has read the surface since it was written.
    int asked_width, asked_height;
    bool decompressed;
} Surface;

HIDDEN Surface *find_surface(VADisplay display, VASurfaceID id);
HIDDEN void finish_surface(Surface *surface);
HIDDEN bool is_display(void *display);
