package ffmpeg

// #include <stdlib.h>
// #ifdef __GLIBC__
// #include <malloc.h>
// static void trim_heap(void) { malloc_trim(0); }
// #else
// static void trim_heap(void) {}
// #endif
import "C"

import (
	"time"

	"golang.org/x/time/rate"
)

// Trimming holds up other threads' allocations, and many cameras may fail at once.
var trimming = rate.Sometimes{Interval: time.Second}

// ReturnFreedMemory gives the system what closed decoders and demuxers held. glibc would keep it for the thread that
// allocated it, and goroutines move between threads, so a program would grow as it reopens them.
func ReturnFreedMemory() { trimming.Do(func() { C.trim_heap() }) }
