#include "driver.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

bool has(const char *word) {
    const char *all = getenv("TEST_DRIVER");
    size_t length = strlen(word);
    for (const char *at = strstr(all, word); at; at = strstr(at + length, word)) {
        bool starts_word = at == all || at[-1] == ' ';
        bool ends_word = at[length] == ' ' || !at[length];
        if (starts_word && ends_word) return true;
    }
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

// The library is preloaded, so these functions replace libdrm's. They make libva take any file for a render node.
int drmGetNodeTypeFromFd(int fd) { return 2; }
void *drmGetVersion(int fd) { return NULL; }
