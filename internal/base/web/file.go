package web

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxSkip is the longest forward seek that is done by reading and discarding bytes, rather than by a new request.
const maxSkip = 256 << 10

var errChanged = errors.New("the file changed on the server while it was being read")

// Request names a file, or a range of one.
type Request struct {
	URL string
	// From is the offset of the first byte. To is the offset past the last byte, or 0 for the end of the file.
	From, To int64
	// Reached says that the server has answered before, so silence from it is worth a retry.
	Reached bool
	// NoRetry, if set, is called after each failure, and returns true to give up. A live stream is better opened afresh
	// than resumed.
	NoRetry func() bool
	// VersionCheck, if not nil, is shared by all the requests for one file, so that they agree on its version.
	VersionCheck *VersionCheck
}

// File reads the body at a URL. It resumes after a cut or a stall, and never mixes two versions of the file.
type File struct {
	// URL is where any redirects led.
	URL, MediaType string
	// Size is the length of the whole file, or −1 if it is unknown.
	Size int64
	// Version changes when the contents change, as far as the server shows. It is empty if the server gives no size, ETag
	// or Last-Modified.
	Version string
	// Seekable is set if the server accepts range requests.
	Seekable bool
	// EndsByClosing is set if the body has neither a length nor chunks, so that a cut looks like its end.
	EndsByClosing bool

	ctx     context.Context
	client  *Client
	request Request
	retrier *Retrier
	// position is the offset that the next Read starts at.
	position int64
	// body is the current response's body, or nil. It began at the offset bodyStart, and its next byte is at bodyPosition.
	body                    io.ReadCloser
	bodyStart, bodyPosition int64
	// isCompressed is set if body decompresses what the server sends. Such a body cannot be resumed.
	isCompressed bool
	// failure, once set, is returned by every Read.
	failure error
}

// Open returns once the server has answered with a success.
func (c *Client) Open(ctx context.Context, request Request) (*File, error) {
	f := &File{ctx: ctx, client: c, request: request, retrier: c.NewRetrier(request.Reached), position: request.From}
	if request.VersionCheck == nil {
		f.request.VersionCheck = new(VersionCheck)
	}
	response, err := f.get()
	for err != nil {
		if !f.waitToRetry(err) {
			return nil, err
		}
		response, err = f.get()
	}
	f.retrier.Progressed()
	f.URL = response.Request.URL.String()
	f.MediaType = response.Header.Get("Content-Type")
	f.body = response.Body
	f.bodyPosition, f.Size = extent(response)
	f.bodyStart = f.bodyPosition
	f.Version = f.request.VersionCheck.versionOf(f, response.Header, f.Size)
	acceptsRanges := response.StatusCode == http.StatusPartialContent || response.Header.Get("Accept-Ranges") == "bytes"
	f.Seekable = f.Size >= 0 && acceptsRanges
	f.EndsByClosing = response.ContentLength < 0 && len(response.TransferEncoding) == 0
	if response.Header.Get("Content-Encoding") == "gzip" { // some servers compress playlists unasked
		if err := f.decompress(); err != nil {
			f.closeBody()
			return nil, err
		}
	}
	if f.bodyPosition > f.position {
		f.closeBody()
		return nil, errors.New("the server sent another range than was asked for")
	}
	return f, nil
}

func (f *File) decompress() error {
	plain, err := gzip.NewReader(f.body)
	f.body = struct {
		io.Reader
		io.Closer
	}{plain, f.body}
	f.Size = -1
	f.Seekable = false
	f.EndsByClosing = false // gzip's trailer marks the end
	f.isCompressed = true
	return err
}

func (f *File) get() (*http.Response, error) {
	wanted := fmt.Sprintf("bytes=%d-", f.position)
	if f.request.To > 0 {
		wanted += fmt.Sprint(f.request.To - 1)
	}
	return f.client.Get(f.ctx, f.request.URL, http.Header{"Range": {wanted}})
}

// waitToRetry reports whether another attempt should follow a failure. If so, it first waits until the attempt is due.
func (f *File) waitToRetry(failure error) bool {
	if f.request.NoRetry != nil && f.request.NoRetry() {
		return false
	}
	return f.retrier.Wait(f.ctx, failure)
}

// extent returns the offset in the file at which a response starts, and the file's size or −1.
func extent(response *http.Response) (start, size int64) {
	if response.StatusCode != http.StatusPartialContent {
		return 0, response.ContentLength
	}
	var last int64
	size = -1
	_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &size) // the size may be *
	return start, size
}

func (f *File) Read(p []byte) (int, error) {
	if f.failure != nil {
		return 0, f.failure
	}
	end := f.Size
	if f.request.To > 0 && (end < 0 || f.request.To < end) {
		end = f.request.To
	}
	if end >= 0 {
		if f.position >= end {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), end-f.position)]
	}
	for {
		n, err := f.readOnce(p)
		if n > 0 || err == nil { // an error that comes with bytes is repeated by the next read
			f.request.VersionCheck.record(f.position, p[:n])
			f.position += int64(n)
			f.bodyPosition = f.position
			f.retrier.Progressed()
			return n, nil
		}
		if f.Size < 0 {
			err = f.recoverUnsized(err)
		} else {
			err = f.recoverSized(err)
		}
		if err != nil {
			return 0, err
		}
	}
}

// recoverSized handles a failed read of a file whose size is known. It returns nil if the read should be tried again.
func (f *File) recoverSized(err error) error {
	// A server may send only the start of the range that was asked for, which is not a failure.
	wasCapped := errors.Is(err, io.EOF) && f.body != nil && f.Seekable && f.bodyPosition > f.bodyStart
	f.closeBody()
	if wasCapped {
		return nil
	}
	if errors.Is(err, io.EOF) { // the server has sent less than the file's size
		err = ErrCutShort
	}
	if f.waitToRetry(err) {
		return nil
	}
	return err
}

// recoverUnsized is like recoverSized, for a file whose size is unknown.
func (f *File) recoverUnsized(err error) error {
	if errors.Is(err, io.EOF) {
		return err
	}
	if !f.isCompressed && f.waitToRetry(err) {
		if resumed := f.resume(); resumed {
			return nil
		}
	}
	f.failure = err
	return err
}

// resume requests a body of unknown size again, and skips to the current position. It succeeds only if the new body
// repeats the bytes that have been read, which a file does and a camera does not.
func (f *File) resume() bool {
	response, err := f.client.Get(f.ctx, f.request.URL, nil)
	if err != nil {
		return false
	}
	f.closeBody()
	f.body = response.Body
	f.bodyStart = 0
	if f.request.VersionCheck.isRepeatedBy(f.body, f.position) {
		f.bodyPosition = f.position
		return true
	}
	return false
}

func (f *File) readOnce(p []byte) (int, error) {
	ahead := f.position - f.bodyPosition
	isFarAhead := ahead > maxSkip && f.Seekable
	if f.body == nil || ahead < 0 || isFarAhead {
		if err := f.reconnect(); err != nil {
			return 0, err
		}
	}
	skipped, err := io.CopyN(io.Discard, f.body, f.position-f.bodyPosition)
	f.bodyPosition += skipped
	if err != nil {
		return 0, err
	}
	return f.body.Read(p)
}

// reconnect requests the bytes from the current position on. A server that ignores ranges sends the whole file again.
func (f *File) reconnect() error {
	f.closeBody()
	response, err := f.get()
	if err != nil {
		return err
	}
	start, size := extent(response)
	if size != f.Size || f.request.VersionCheck.versionOf(f, response.Header, size) != f.Version || start > f.position {
		_ = response.Body.Close() // the body is of no use
		return errChanged
	}
	f.body = response.Body
	f.bodyStart, f.bodyPosition = start, start
	return nil
}

// Seek implements [io.Seeker]. It makes no request: the next Read does. Unless the file is Seekable, that request
// downloads the file from its start.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += f.position
	case io.SeekEnd:
		offset += f.Size
	}
	if offset < 0 {
		return 0, errors.New("a seek to before the start")
	}
	f.position = offset
	return offset, nil
}

func (f *File) closeBody() {
	if f.body != nil {
		_ = f.body.Close() // nothing more is wanted from the body
		f.body = nil
	}
}

// Close implements [io.Closer].
func (f *File) Close() error {
	f.closeBody()
	return nil
}
