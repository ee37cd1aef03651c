package dynlib

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is as large as the kernel's struct on every architecture; its contents are only handed back.
type sigaction [4]uint64

var signalsMu sync.Mutex

// KeepSignalHandlers returns a function that puts the process's signal handlers back. The compilers inside OpenCL
// runtimes install their own, which would swallow Ctrl-C and turn Go's recoverable faults into crashes.
func KeepSignalHandlers() (restore func()) {
	const maskBytes = 8
	signalsMu.Lock()
	var saved [32]sigaction
	for signal := 1; signal < len(saved); signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&saved[signal])), maskBytes, 0, 0)
	}
	return func() {
		defer signalsMu.Unlock()
		for signal := 1; signal < len(saved); signal++ {
			// This fails, harmlessly, for SIGKILL and SIGSTOP.
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&saved[signal])), 0, maskBytes, 0, 0)
		}
	}
}
