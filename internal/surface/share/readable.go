package share

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Readable is a fence that is signalled when a file descriptor polls as readable. For a sync_file, that is when its
// own fence signals. For a dma-buf, it is when the writers' implicit fences have signalled.
type Readable int

// Wait blocks until the fence is signalled, and gives up after ten seconds.
func (fd Readable) Wait() error {
	// Producers give −1 for a fence that has already signalled.
	if fd < 0 {
		return nil
	}
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	deadline := time.Now().Add(10 * time.Second)
	for time.Now().Before(deadline) {
		_, err := unix.Poll(polled, int(time.Until(deadline).Milliseconds())+1)
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case polled[0].Revents&unix.POLLIN != 0:
			return nil
		case polled[0].Revents != 0:
			return fmt.Errorf("descriptor %d is not an open sync_file", fd)
		}
	}
	return errors.New("the producer has not finished in 10 s")
}
