package avio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// ErrChanged is returned when a file has changed since it was indexed.
var ErrChanged = errors.New("the file has changed since it was opened")

// LocateReaderAt reads the first size bytes of a caller's reader.
func LocateReaderAt(reader io.ReaderAt, size int64) *Location {
	return &Location{random: io.NewSectionReader(reader, 0, size), size: func() int64 { return size }}
}

// Identity names a file or a web address for as long as the process runs. It is empty for any other input.
func (l *Location) Identity() string {
	if l.Remote.IsWeb() {
		return l.path
	}
	if stat, isFile := l.stat(); isFile {
		return fmt.Sprint(stat.Dev, ":", stat.Ino)
	}
	return ""
}

func (l *Location) stat() (stat unix.Stat_t, isFile bool) {
	file, isFile := l.random.(*os.File)
	if !isFile || l.path == "" {
		return stat, false
	}
	err := unix.Fstat(int(file.Fd()), &stat)
	return stat, err == nil
}

// FileVersion returns a string that changes when a local file is written to. It is empty for any other input.
func (l *Location) FileVersion() string {
	if stat, isFile := l.stat(); isFile {
		return fmt.Sprint(stat.Size, " ", stat.Mtim.Nano())
	}
	return ""
}

// Version returns a string that changes when the input's bytes do, or "" if changes cannot be detected. For a web
// address it makes a request.
func (l *Location) Version(ctx context.Context) (string, error) {
	if !l.Remote.IsWeb() {
		return l.FileVersion(), nil
	}
	file, err := l.client.Open(ctx, web.Request{URL: l.path, VersionCheck: &l.versionCheck})
	if err != nil {
		return "", l.Remote.Classify(err, 0)
	}
	return file.Version, file.Close()
}

// RandomReader reads an input's bytes in any order. It is not safe for concurrent use.
type RandomReader interface {
	io.ReaderAt
	io.Closer
}

// ReadRandomly returns a reader for an input that can seek. Its reads fail with [ErrChanged] if a file on the web no
// longer has the given version.
func (l *Location) ReadRandomly(ctx context.Context, version string) RandomReader {
	if l.Remote == nil {
		return localReader{l.random}
	}
	return &webReader{ctx: ctx, location: l, version: version}
}

type localReader struct{ io.ReaderAt }

func (localReader) Close() error { return nil }

// webReader connects at its first read.
type webReader struct {
	ctx      context.Context
	location *Location
	version  string
	file     *web.File
}

func (w *webReader) ReadAt(p []byte, offset int64) (_ int, err error) {
	if w.file == nil {
		request := web.Request{URL: w.location.path, From: offset, Reached: true, VersionCheck: &w.location.versionCheck}
		if w.file, err = w.location.client.Open(w.ctx, request); err != nil {
			return 0, w.location.Remote.Classify(err, 0)
		}
	}
	if w.file.Version != w.version {
		return 0, ErrChanged
	}
	if _, err := w.file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(w.file, p)
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // the error of a broken download wraps it
		err = io.EOF
	}
	return n, err
}

func (w *webReader) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}
