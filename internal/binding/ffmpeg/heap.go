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

// trimming limits the rate of trims. A trim holds up other threads' allocations, and many cameras may fail at once.
var trimming = rate.Sometimes{Interval: time.Second}

// ReturnFreedMemory returns the memory of closed decoders and demuxers to the system. glibc keeps freed memory in the
// arena of the thread that allocated it, and goroutines move between threads, so a program that keeps reopening inputs
// would grow.
func ReturnFreedMemory() { trimming.Do(func() { C.trim_heap() }) }
