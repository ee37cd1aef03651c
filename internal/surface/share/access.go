package share

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/interop"
)

// hostAccess is a fence that also brings the host's caches up to date, once the producer has finished.
type hostAccess struct {
	after interop.Fence
	fds   []int

	once  sync.Once
	begun bool
	err   error
}

func (a *hostAccess) Wait() error {
	a.once.Do(func() {
		if a.after != nil {
			a.err = a.after.Wait()
		}
		if a.begun = a.err == nil; a.begun {
			a.err = a.sync(0)
		}
	})
	return a.err
}

func (a *hostAccess) end() {
	const syncEnd = 4
	if a.once.Do(func() {}); a.begun {
		_ = a.sync(syncEnd) // the reading is over
	}
}

func (a *hostAccess) sync(flags uint64) error {
	const ioctlSync, syncRead = 0x40086200, 1
	flags |= syncRead
	for _, fd := range a.fds {
		errno := unix.EINTR
		for errno == unix.EINTR || errno == unix.EAGAIN {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(fd), ioctlSync, uintptr(unsafe.Pointer(&flags)))
		}
		// Plain shared memory has no such call, and needs none. qemu-user says so with ENOSYS.
		if errno != 0 && errno != unix.ENOTTY && errno != unix.ENOSYS {
			return fmt.Errorf("DMA_BUF_IOCTL_SYNC: %w", errno)
		}
	}
	return nil
}
