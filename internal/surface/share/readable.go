package share

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Readable is the fence of a sync_file, or of the writers that a dma-buf knows of.
type Readable int

// Wait gives up after ten seconds.
func (fd Readable) Wait() error {
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for deadline := time.Now().Add(10 * time.Second); fd >= 0 && time.Now().Before(deadline); {
		switch _, err := unix.Poll(polled, int(time.Until(deadline).Milliseconds())+1); {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case polled[0].Revents&unix.POLLIN != 0:
			return nil
		case polled[0].Revents != 0:
			return fmt.Errorf("descriptor %d is not an open sync_file", fd)
		}
	}
	if fd < 0 { // producers give −1 for one that has already signalled
		return nil
	}
	return errors.New("the producer has not finished in 10 s")
}
