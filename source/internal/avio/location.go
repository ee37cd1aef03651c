// Package avio turns an input's location into bytes for FFmpeg's demuxers. Go reads files, readers and HTTP, and makes
// the TLS connections under RTSP and RTMP. FFmpeg's own I/O is used only for the streaming protocols and V4L2.
package avio

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// ErrEmpty is returned for an input that has no bytes.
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
	// path is empty for a caller's reader. A playlist that comes from a reader may therefore not name files.
	path string
	// A local input has either random and size, or pipe.
	random io.ReaderAt
	size   func() int64
	pipe   io.Reader
	// client serves a web address. retried adds up the time that its retries take, and versionCheck notices if the file
	// changes between requests.
	client       *web.Client
	retried      retryClock
	versionCheck web.VersionCheck
	// SeeksByRereading lets demuxers seek on a web server that does not support ranges. The server then sends the file
	// again from its start.
	SeeksByRereading bool
	cleanup          []func()
}

// Locate finds a file, a named pipe, "-", a URL or a camera. A read of a pipe ends when the context does.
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

// fileSize returns a file's current size, or −1. The size is never cached, because a recording may be growing.
func fileSize(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return -1
	}
	return info.Size()
}

// LocateReader reads from a reader's current position. A reader that cannot seek is treated as a pipe.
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
	return &Location{
		random: &seekingReader{reader: seeker, start: start},
		size:   func() int64 { return end - start },
	}, nil
}

// IsPipe reports whether the bytes can be read only once.
func (l *Location) IsPipe() bool { return l.pipe != nil }

// Reader returns a local input's bytes, for use without a demuxer. The reader can seek unless the input is a pipe.
func (l *Location) Reader() io.Reader {
	if l.IsPipe() {
		return l.pipe
	}
	return io.NewSectionReader(l.random, 0, l.size())
}

// Close frees the location, and ends any read of a pipe. Close may be repeated.
func (l *Location) Close() {
	for _, cleanup := range l.cleanup {
		cleanup()
	}
	l.cleanup = nil
}
