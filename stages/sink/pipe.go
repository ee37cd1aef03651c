package sink

import (
	"context"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A reader that leaves a line for pipeLag is slow, and is taken to be so for slowSpell after.
	pipeLag, slowSpell = 20 * time.Millisecond, 5 * time.Second
	// A reader may be waiting for the end, so it is waited for only so long, until it has shown that it needs more.
	firstPatience = 2 * time.Second
	// lastWrites is how long a pipe is still written to once its context has ended.
	lastWrites = time.Second / 2
)

// pipe makes a slow reader's pace the job's. Otherwise the job would not drop frames until hundreds of lines had
// grown old in the pipe.
type pipe struct {
	handle *os.File
	// forget takes the pipe off its context.
	forget func() bool
	// filled is when a line last went into an empty pipe, and lagged when the reader was last slow.
	filled, lagged time.Time
	patience       time.Duration
}

// openPipe returns nil for any other kind of file. A write to its handle ends soon after the context does.
func openPipe(ctx context.Context, handle *os.File) *pipe {
	if info, err := handle.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil
	}
	if isStandard(handle) {
		// Only a pipe that is opened anew can be given a deadline without changing it for others who share it.
		if own, err := os.OpenFile(handle.Name(), os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
			handle = own
		}
	}
	forget := context.AfterFunc(ctx, func() { _ = handle.SetWriteDeadline(time.Now().Add(lastWrites)) })
	return &pipe{handle: handle, forget: forget, patience: firstPatience}
}

// isEmpty is also true where that cannot be known, or the write is bound to fail.
func (p *pipe) isEmpty() bool {
	unread := 0
	if raw, err := p.handle.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool {
			state := []unix.PollFd{{Fd: int32(fd)}}
			if _, _ = unix.Poll(state, 0); state[0].Revents&unix.POLLERR == 0 { // which says that the reader has gone
				unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			}
			return true
		})
	}
	return unread == 0
}

// keepFresh writes, and then waits for a slow reader to take that. When patience runs out, only one more line is let
// through: the reader may be working through a buffer of its own, and a flood would fill that again for good.
func (p *pipe) keepFresh(write func() error) error {
	start := time.Now()
	if p.isEmpty() {
		p.filled = start
	} else if start.Sub(p.filled) > pipeLag {
		p.lagged = start
	}
	if err := write(); err != nil || start.Sub(p.lagged) > slowSpell {
		return err
	}
	for pause := 50 * time.Microsecond; !p.isEmpty(); pause = min(2*pause, 2*time.Millisecond) {
		time.Sleep(pause)
		if time.Since(start) > pipeLag {
			p.lagged = time.Now()
		}
		if time.Since(start) > p.patience {
			return nil
		}
	}
	p.patience = max(p.patience, 2*time.Since(p.filled))
	return nil
}
