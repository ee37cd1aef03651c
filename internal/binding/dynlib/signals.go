package dynlib

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is large enough for Linux's struct sigaction on every architecture. Its contents are saved and restored,
// and never interpreted.
type sigaction [4]uint64

var signalsMu sync.Mutex

// KeepSignalHandlers saves the process's signal handlers, and returns a function that restores them. The compilers
// inside OpenCL runtimes install their own handlers, which would swallow Ctrl-C and turn Go's recoverable faults into
// crashes. A lock is held until the restore, so calls must not nest.
func KeepSignalHandlers() (restore func()) {
	signalsMu.Lock()
	var saved [32]sigaction
	for signal := 1; signal < len(saved); signal++ {
		rtSigaction(signal, nil, &saved[signal])
	}
	return func() {
		defer signalsMu.Unlock()
		for signal := 1; signal < len(saved); signal++ {
			rtSigaction(signal, &saved[signal], nil)
		}
	}
}

// rtSigaction ignores errors. Setting a handler fails for SIGKILL and SIGSTOP, which does no harm.
func rtSigaction(signal int, set, previous *sigaction) {
	const maskBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(signal), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(previous)), maskBytes, 0, 0)
}
