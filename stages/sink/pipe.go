package sink

import (
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A reader that leaves a line for pipeLag is slow, and is taken to be so for slowSpell after.
	pipeLag, slowSpell = 20 * time.Millisecond, 5 * time.Second
	// One that leaves it for pipeStall may be waiting for the end, and is waited for no more until it reads.
	pipeStall = 2 * time.Second
)

// pipe makes a slow reader's pace the job's. Otherwise the job would not drop frames until hundreds of lines had
// grown old in the pipe.
type pipe struct {
	handle *os.File
	// filled is when a line last went into an empty pipe, and lagged when the reader was last slow.
	filled, lagged time.Time
	reads          bool
}

// pipeOf returns nil for any other kind of file.
func pipeOf(f *file) *pipe {
	if info, err := f.handle.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return nil
	}
	return &pipe{handle: f.handle}
}

// isEmpty is also true where that cannot be known, or the write is bound to fail.
func (p *pipe) isEmpty() bool {
	unread := 0
	if raw, err := p.handle.SyscallConn(); err == nil {
		_ = raw.Write(func(fd uintptr) bool {
			unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			return true
		})
	}
	return unread == 0
}

// keepFresh writes, and then waits for a slow reader to take that.
func (p *pipe) keepFresh(write func() error) error {
	now := time.Now()
	if p.isEmpty() {
		p.reads, p.filled = !p.filled.IsZero(), now
	} else if now.Sub(p.filled) > pipeLag {
		p.lagged = now
	}
	if err := write(); err != nil || now.Sub(p.lagged) > slowSpell {
		return err
	}
	for pause := 50 * time.Microsecond; p.reads && !p.isEmpty(); pause = min(2*pause, 2*time.Millisecond) {
		time.Sleep(pause)
		if p.reads = time.Since(now) < pipeStall; time.Since(now) > pipeLag {
			p.lagged = time.Now()
		}
	}
	return nil
}
