// Package descriptors tells when the process has run out of file descriptors. Drivers and engines then fail with errors
// that name other causes.
package descriptors

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// needed is what a compiler or a driver may open at once.
const needed = 6

// Check fails if too few are left.
func Check() error {
	for range needed {
		descriptor, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			var limit unix.Rlimit
			_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for bad arguments
			return fmt.Errorf("%w: the process may have %d file descriptors; raise ulimit -n, or open fewer inputs at once", err, limit.Cur)
		}
		if err == nil {
			defer func() { _ = unix.Close(descriptor) }()
		}
	}
	return nil
}

// Explain puts that cause before an error, if too few are left.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if shortage := Check(); shortage != nil {
		return fmt.Errorf("%w (%w)", shortage, err)
	}
	return err
}
