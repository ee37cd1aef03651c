#include "driver.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

bool has(const char *word) {
    const char *all = getenv("TEST_DRIVER"), *at = all;
    for (size_t length = strlen(word); (at = strstr(at, word)); at += length)
        if ((at == all || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    FILE *log = fopen(getenv("TEST_DRIVER_LOG"), "ae");
    vfprintf(log, format, args);
    fputc('\n', log);
    fclose(log);
    va_end(args);
}

// Preloaded, these make libva take any file for a render node.
int drmGetNodeTypeFromFd(int fd) { return 2; }
void *drmGetVersion(int fd) { return NULL; }
