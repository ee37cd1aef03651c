package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/asticode/go-astiav"
)

var errEmpty = errors.New("the input is empty")

// location is where an input's bytes come from: a URL for FFmpeg to open, or a reader.
type location struct {
	url    string
	reader io.Reader
	// remote is nil for files and pipes. Only it has deadlines.
	remote           *remote
	opening, reading patience
	// live is nil until it is known.
	live *bool
	// played holds a live playlist's last packets.
	played played
	// seeker is set if the reader can seek, and start is where it stood at first.
	seeker io.Seeker
	start  int64
	// failure is the reader's error, which FFmpeg cannot carry.
	failure error
	cleanup []func()
}

// locate leaves regular files to FFmpeg. Pipes go through Go, since FFmpeg cannot be interrupted in a blocked read.
func locate(ctx context.Context, in Input, config Config) (*location, error) {
	l := &location{reader: in.Reader, live: new(config.calledLive())}
	switch remote, err := remoteOf(in); {
	case err != nil:
		return nil, err
	case remote != nil:
		return locateRemote(in.Path, remote, config), nil
	case in.Reader != nil:
	case in.Path == "-":
		l.reader = os.Stdin
	default:
		info, err := os.Stat(in.Path)
		switch {
		case err != nil:
			return nil, errors.Unwrap(err)
		case info.IsDir():
			return nil, syscall.EISDIR
		case info.Mode().IsRegular() && info.Size() == 0:
			return nil, errEmpty
		case info.Mode().IsRegular():
			l.url = "file:" + in.Path
			return l, nil
		case info.Mode()&fs.ModeNamedPipe == 0:
			return nil, errors.New("not a file, a pipe or a V4L2 device")
		}
		l.reader = &lateFile{path: in.Path}
	}
	if seeker, ok := l.reader.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			l.seeker, l.start = seeker, start
			return l, nil
		}
	}
	l.pump(ctx)
	if err := l.spoolIfIndexIsLast(); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func locateRemote(path string, r *remote, config Config) *location {
	l := &location{url: r.scheme + path[len(r.scheme):], remote: r, live: config.Live}
	if l.live == nil && (!r.isWeb() || !r.mayBeLive()) {
		l.live = new(!r.isWeb())
	}
	l.opening = patience{timeout: config.timeout(), needed: 1}
	l.reading = patience{timeout: config.timeout(), needed: readsToJudgeBy}
	if config.Timeout > 0 {
		l.beFullyPatient()
	}
	return l
}

func (l *location) beFullyPatient() {
	l.opening.longest, l.reading.longest = l.opening.timeout, l.reading.timeout
}

// lateFile opens a named pipe at the first read, since opening blocks until there is a writer.
type lateFile struct {
	path string
	file *os.File
}

func (f *lateFile) Read(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.Open(f.path); err != nil {
			return 0, err
		}
	}
	return f.file.Read(p)
}

// pump moves reading to a goroutine, so that cancelling need not wait for a Read to return.
func (l *location) pump(ctx context.Context) {
	from := l.reader
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, from)
		in.CloseWithError(err)
		if late, ours := from.(*lateFile); ours && late.file != nil {
			_ = late.file.Close()
		}
	}()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	l.reader, l.cleanup = out, append(l.cleanup, func() {
		stop()
		_ = out.Close()
	})
}

// spoolIfIndexIsLast copies an MP4 whose index follows its data to a temporary file. That is how most are saved,
// and they cannot be read without seeking.
func (l *location) spoolIfIndexIsLast() error {
	var head bytes.Buffer
	indexIsLast := dataBeforeIndex(io.TeeReader(l.reader, &head))
	if l.reader = io.MultiReader(&head, l.reader); !indexIsLast {
		return nil
	}
	file, err := os.CreateTemp("", "vidinfer-*.mp4")
	if err == nil {
		l.cleanup = append(l.cleanup, func() { _ = file.Close() })
		if err = os.Remove(file.Name()); err == nil {
			_, err = io.Copy(file, l.reader)
		}
	}
	if err != nil {
		return fmt.Errorf("copying an MP4 with its index last to a temporary file: %w", err)
	}
	l.reader, l.seeker = file, file
	return nil
}

func dataBeforeIndex(r io.Reader) bool {
	const headerBytes, mostBoxes, largestBox = 8, 16, 4 << 20
	for range mostBoxes {
		var header [headerBytes]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return false
		}
		size := int64(binary.BigEndian.Uint32(header[:]))
		switch string(header[4:]) {
		case "mdat":
			return true
		case "ftyp", "free", "skip", "wide", "uuid", "pnot":
			if _, err := io.CopyN(io.Discard, r, min(size, largestBox)-headerBytes); err != nil {
				return false
			}
		default:
			return false
		}
	}
	return false
}

// newIO gives FFmpeg the reader, from its start.
func (l *location) newIO() (*astiav.IOContext, error) {
	const bufferBytes = 64 << 10
	if l.seeker == nil {
		return astiav.AllocIOContext(bufferBytes, false, l.read, nil, nil)
	}
	if _, err := l.seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return astiav.AllocIOContext(bufferBytes, false, l.read, l.seek, nil)
}

// read never returns bytes together with an error, nor neither, both of which an io.Reader may.
func (l *location) read(p []byte) (int, error) {
	if l.failure != nil {
		return 0, l.failure
	}
	n, err := l.reader.Read(p)
	for tries := 0; n == 0 && err == nil; tries++ {
		if n, err = l.reader.Read(p); n == 0 && err == nil && tries == 100 {
			err = io.ErrNoProgress
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		l.failure = err
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (l *location) seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekStart {
		offset += l.start
	} else if whence != io.SeekCurrent && whence != io.SeekEnd {
		return 0, astiav.ErrEio // FFmpeg asks for the size this way, and then finds it by seeking
	}
	position, err := l.seeker.Seek(offset, whence)
	return position - l.start, err
}

func (l *location) close() {
	for _, cleanup := range l.cleanup {
		cleanup()
	}
	l.cleanup = nil
}
