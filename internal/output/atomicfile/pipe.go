package atomicfile

import (
	"context"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxReaderLag is how long a reader may leave data in the pipe without counting as slow.
	maxReaderLag = 20 * time.Millisecond
	// slowPeriod is how long a reader still counts as slow after it last lagged.
	slowPeriod = 5 * time.Second
	// initialTimeout bounds the first waits for a slow reader, which may not read at all until the job ends.
	initialTimeout = 2 * time.Second
	// gracePeriod is how long writes may still block after the context has ended.
	gracePeriod = time.Second / 2
)

// pipe slows a live job to the pace of the pipe's reader. Without it, the job would drop no frames until hundreds of
// lines had grown stale in the kernel's buffer.
type pipe struct {
	handle              *os.File
	stopWatchingContext func() bool
	// filledAt is when data last went into the empty pipe.
	filledAt time.Time
	// laggedAt is when the reader last exceeded maxReaderLag.
	laggedAt time.Time
	// timeout bounds a wait for the reader. It grows to twice the longest time that the reader took to empty the pipe.
	timeout time.Duration
}

// openPipe returns nil unless the handle is a pipe. A write to the result's handle ends soon after the context ends.
func openPipe(ctx context.Context, handle *os.File) *pipe {
	if info, err := handle.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil
	}
	if isStandard(handle) {
		// A deadline needs non-blocking mode. Reopening the pipe keeps that mode from other processes that share it.
		if reopened, err := os.OpenFile(handle.Name(), os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			handle = reopened
		}
	}
	stop := context.AfterFunc(ctx, func() { _ = handle.SetWriteDeadline(time.Now().Add(gracePeriod)) })
	return &pipe{handle: handle, stopWatchingContext: stop, timeout: initialTimeout}
}

// isEmpty reports whether the reader has taken all the data. It is also true when waiting is pointless: the amount
// cannot be known, the reader has gone, or the deadline has passed.
func (p *pipe) isEmpty() bool {
	raw, err := p.handle.SyscallConn()
	if err != nil {
		return true
	}
	unread := 0
	_ = raw.Write(func(fd uintptr) bool {
		state := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(state, 0)
		if readerHasGone := state[0].Revents&unix.POLLERR != 0; !readerHasGone {
			unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		}
		return true
	})
	return unread == 0
}

// writePaced calls write, and then waits for a slow reader to empty the pipe.
//
// A timeout lets only the next write through, and does not end the pacing. The reader may be working through a buffer
// of its own, and a flood of lines would keep that buffer full for good.
func (p *pipe) writePaced(write func() error) error {
	start := time.Now()
	if p.isEmpty() {
		p.filledAt = start
	} else if start.Sub(p.filledAt) > maxReaderLag {
		p.laggedAt = start
	}
	if err := write(); err != nil {
		return err
	}
	if start.Sub(p.laggedAt) > slowPeriod {
		return nil
	}
	for pause := 50 * time.Microsecond; !p.isEmpty(); pause = min(2*pause, 2*time.Millisecond) {
		time.Sleep(pause)
		if time.Since(start) > maxReaderLag {
			p.laggedAt = time.Now()
		}
		if time.Since(start) > p.timeout {
			return nil
		}
	}
	p.timeout = max(p.timeout, 2*time.Since(p.filledAt))
	return nil
}
