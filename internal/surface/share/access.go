package share

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/interop"
)

// DMA_BUF_IOCTL_SYNC and its flags, from linux/dma-buf.h.
const (
	ioctlSync = 0x40086200
	syncRead  = 1
	syncStart = 0
	syncEnd   = 4
)

// hostAccess is the fence of a frame that the host reads through mappings of dma-bufs. It waits for the producer, and
// then brings the host's caches up to date.
type hostAccess struct {
	// producer may be nil.
	producer interop.Fence
	fds      []int

	once sync.Once
	// begun is set once the access has been announced to the kernel, and must therefore be ended.
	begun bool
	err   error
}

func (a *hostAccess) Wait() error {
	a.once.Do(func() { a.err = a.begin() })
	return a.err
}

func (a *hostAccess) begin() error {
	if a.producer != nil {
		if err := a.producer.Wait(); err != nil {
			return err
		}
	}
	a.begun = true
	return a.sync(syncStart)
}

func (a *hostAccess) end() {
	// This waits for a Wait that is under way, and keeps any later Wait from beginning an access.
	a.once.Do(func() {})
	if a.begun {
		_ = a.sync(syncEnd) // The reading is over, so a failure harms nothing.
	}
}

func (a *hostAccess) sync(flags uint64) error {
	flags |= syncRead
	for _, fd := range a.fds {
		errno := unix.EINTR
		for errno == unix.EINTR || errno == unix.EAGAIN {
			_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(fd), ioctlSync, uintptr(unsafe.Pointer(&flags)))
		}
		// Plain shared memory lacks this ioctl, and does not need it. Linux says so with ENOTTY, and qemu-user with ENOSYS.
		if errno != 0 && errno != unix.ENOTTY && errno != unix.ENOSYS {
			return fmt.Errorf("DMA_BUF_IOCTL_SYNC: %w", errno)
		}
	}
	return nil
}
