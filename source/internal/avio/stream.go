package avio

import (
	"bytes"
	"io"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

type readCloser struct {
	io.Reader
	io.Closer
}

// peek returns a stream's first bytes, and leaves them to be read.
func peek(stream *ffmpeg.Stream) ([]byte, error) {
	const minBytes, maxBytes = 16, 2048
	head := make([]byte, maxBytes)
	n, err := io.ReadAtLeast(stream, head, minBytes)
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF { //nolint:errorlint // a failure may wrap these
		return nil, err
	}
	replay := &replayer{ReadCloser: stream.ReadCloser, seeker: stream.Seeker, head: head[:n]}
	stream.ReadCloser = replay
	if stream.Seeker != nil {
		stream.Seeker = replay
	}
	return head[:n], nil
}

// replayer returns the bytes that were peeked at, and then the rest of the stream. Seeking back instead would cost
// another request to a web server.
type replayer struct {
	io.ReadCloser
	seeker io.Seeker
	head   []byte
}

func (r *replayer) Read(p []byte) (int, error) {
	if len(r.head) == 0 {
		return r.ReadCloser.Read(p)
	}
	n := copy(p, r.head)
	r.head = r.head[n:]
	return n, nil
}

func (r *replayer) Seek(offset int64, whence int) (int64, error) {
	if whence == io.SeekCurrent {
		offset -= int64(len(r.head))
	}
	r.head = nil
	return r.seeker.Seek(offset, whence)
}

// replaceContents makes a stream return data in place of its own bytes.
func replaceContents(stream *ffmpeg.Stream, data []byte) {
	contents := bytes.NewReader(data)
	stream.ReadCloser = readCloser{contents, stream.ReadCloser}
	stream.Seeker, stream.Size = contents, contents.Size
}

// watch makes a stream check its bytes with a [sampleGuard] on their way to FFmpeg, and report its first error to
// failed.
func watch(stream *ffmpeg.Stream, failed func(error)) {
	w := &watcher{
		ReadCloser: stream.ReadCloser, seeker: stream.Seeker, failed: failed, guard: sampleGuard{fileSize: stream.Size},
	}
	stream.ReadCloser = w
	if stream.Seeker != nil {
		stream.Seeker = w
	}
}

type watcher struct {
	io.ReadCloser
	seeker  io.Seeker
	guard   sampleGuard
	failed  func(error)
	failure error
}

func (w *watcher) Read(p []byte) (int, error) {
	if w.failure != nil {
		return 0, w.failure
	}
	n, err := readSome(w.ReadCloser, p)
	if safe, refusal := w.guard.check(p[:n]); refusal != nil {
		n, err = safe, refusal
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
		w.failure = err
		w.failed(err)
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (w *watcher) Seek(offset int64, whence int) (int64, error) {
	w.guard.restart()
	return w.seeker.Seek(offset, whence)
}
