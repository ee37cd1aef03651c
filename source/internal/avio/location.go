// Package avio turns an input's location into bytes for FFmpeg's demuxers. Files, readers and HTTP are read in Go, and
// so is the TLS under RTSP and RTMP. FFmpeg keeps only the streaming protocols and V4L2.
package avio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// ErrEmpty is returned for an input without a byte.
var ErrEmpty = errors.New("the input is empty")

// Options say how remote inputs are reached.
type Options struct {
	Timeout       time.Duration
	Insecure      bool
	RTSPTransport string
}

// Location is where an input's bytes come from. Each [Connection] to it reads them from the start.
type Location struct {
	// Remote is nil for files, readers and pipes.
	Remote *Remote

	options Options
	// path is empty for a caller's reader, whose bytes may then name no file.
	path string
	// A local input has either random access, with its size, or a pipe.
	random io.ReaderAt
	size   func() int64
	pipe   io.Reader
	// client serves a web address, and retried has the time that its retries have added.
	client  *web.Client
	retried retryClock
	witness web.Witness
	// SeeksByRereading lets demuxers seek on a web server without ranges, which then sends the file again.
	SeeksByRereading bool
	cleanup          []func()
}

// Locate finds a file, a named pipe, "-", a URL or a camera. Reading a pipe ends when the context does.
func Locate(ctx context.Context, path string, options Options) (*Location, error) {
	remote, err := ParseRemote(path)
	switch {
	case err != nil:
		return nil, err
	case remote != nil:
		l := &Location{Remote: remote, path: path, options: options}
		l.client = web.NewClient(web.Config{
			Timeout: options.Timeout, TimedOut: Silence(options.Timeout), Insecure: options.Insecure,
			OnRetry: func(pause time.Duration) { l.retried.add(pause + options.Timeout) },
		})
		l.cleanup = append(l.cleanup, l.client.Close)
		return l, nil
	case path == "-":
		return LocateReader(ctx, os.Stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, errors.Unwrap(err)
	case info.IsDir():
		return nil, syscall.EISDIR
	case info.Mode().IsRegular() && info.Size() == 0:
		return nil, ErrEmpty
	case info.Mode().IsRegular():
		return locateFile(path)
	case info.Mode()&fs.ModeNamedPipe == 0:
		return nil, errors.New("not a file, a pipe or a V4L2 device")
	}
	return locatePipe(ctx, &namedPipe{path: path})
}

func locateFile(path string) (*Location, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	l := &Location{path: path}
	l.useFile(file)
	return l, nil
}

func (l *Location) useFile(file *os.File) {
	l.random, l.pipe = file, nil
	l.size = func() int64 { return fileSize(file) }
	l.cleanup = append(l.cleanup, func() { _ = file.Close() })
}

// fileSize is asked anew each time, since a recording may be growing.
func fileSize(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return -1
	}
	return info.Size()
}

// LocateReader reads from where a reader stands. One that cannot seek is read by a goroutine, as a pipe.
func LocateReader(ctx context.Context, reader io.Reader) (*Location, error) {
	seeker, canSeek := reader.(io.ReadSeeker)
	if !canSeek {
		return locatePipe(ctx, reader)
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil { // a pipe is a file that cannot seek
		return locatePipe(ctx, reader)
	}
	end, err := seeker.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return &Location{random: &seekingReader{reader: seeker, start: start}, size: func() int64 { return end - start }}, nil
}

// IsPipe reports whether the bytes can be read only once.
func (l *Location) IsPipe() bool { return l.pipe != nil }

// Reader gives a local input's bytes as they are. It can seek unless the input is a pipe.
func (l *Location) Reader() io.Reader {
	if l.IsPipe() {
		return l.pipe
	}
	return io.NewSectionReader(l.random, 0, l.size())
}

// Close may be repeated. It ends any read of a pipe.
func (l *Location) Close() {
	for _, cleanup := range l.cleanup {
		cleanup()
	}
	l.cleanup = nil
}

// seekingReader gives random access to a caller's reader, one read at a time.
type seekingReader struct {
	mu     sync.Mutex
	reader io.ReadSeeker
	start  int64
}

func (s *seekingReader) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.reader.Seek(s.start+offset, io.SeekStart); err != nil {
		return 0, err
	}
	for n := 0; ; {
		more, err := readSome(s.reader, p[n:])
		if n += more; err != nil || n == len(p) {
			return n, err
		}
	}
}

// readSome returns bytes or an error, where an io.Reader may return neither.
func readSome(reader io.Reader, p []byte) (int, error) {
	const maxEmptyReads = 100
	for range maxEmptyReads {
		if n, err := reader.Read(p); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// cursor is one connection's place in a local input.
type cursor struct {
	random   io.ReaderAt
	size     func() int64
	position int64
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.random.ReadAt(p, c.position)
	c.position += int64(n)
	return n, err
}

func (c *cursor) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += c.position
	case io.SeekEnd:
		offset += c.size()
	}
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	c.position = offset
	return offset, nil
}
