// Package descriptors detects that the process has run out of file descriptors. When that happens, drivers and
// inference engines fail with errors that name other causes.
package descriptors

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// minFree is the number of files that a compiler or a driver may open at once.
const minFree = 6

// Check fails if the process cannot open a few more files.
func Check() error {
	for range minFree {
		descriptor, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
			var limit unix.Rlimit
			_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for bad arguments
			const advice = "raise ulimit -n, or open fewer inputs at once"
			return fmt.Errorf("%w: the process may have %d file descriptors; %s", err, limit.Cur, advice)
		}
		if err == nil {
			defer func() { _ = unix.Close(descriptor) }()
		}
	}
	return nil
}

// Explain puts the error of [Check], if there is any, in front of another error.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	if shortage := Check(); shortage != nil {
		return fmt.Errorf("%w (%w)", shortage, err)
	}
	return err
}
