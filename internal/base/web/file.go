package web

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxSkip is the most bytes that are read and thrown away, where a seek forward would otherwise need a new request.
const maxSkip = 256 << 10

var errChanged = errors.New("the file changed on the server while it was being read")

// Request names a file, or a range of one.
type Request struct {
	URL string
	// From is the first byte, and To is one past the last, or 0 for the file's end.
	From, To int64
	// Reached says that the server has answered before, so that its silence is worth a retry.
	Reached bool
	// NoRetry, if set, is asked after each failure. A live stream is better opened afresh than resumed.
	NoRetry func() bool
	// Witness, if not nil, is shared by all the requests for one file, so that they agree on its version.
	Witness *Witness
}

// File reads a URL's body. It goes on after a cut or a stall, and never mixes two versions.
type File struct {
	// URL is where any redirects led.
	URL, MediaType string
	// Size is that of the whole file, or −1.
	Size int64
	// Version differs when the contents do, as far as the server tells. It is empty if the server tells nothing.
	Version string
	// Seekable is set if the server takes ranges.
	Seekable bool
	// EndsByClosing is set if the body has neither a length nor chunks, so that a cut looks like its end.
	EndsByClosing bool

	ctx     context.Context
	client  *Client
	request Request
	retrier *Retrier
	// body, if not nil, is about to give the byte at bodyPosition. position is the reader's.
	body                   io.ReadCloser
	position, bodyPosition int64
	// bodyStart is where the body began. isCompressed is set if its bytes are not the server's.
	bodyStart    int64
	isCompressed bool
	// failure is final.
	failure error
}

// Open returns once the server has answered with a success.
func (c *Client) Open(ctx context.Context, request Request) (*File, error) {
	f := &File{ctx: ctx, client: c, request: request, retrier: c.NewRetrier(request.Reached), position: request.From}
	if request.Witness == nil {
		f.request.Witness = new(Witness)
	}
	response, err := f.get()
	for err != nil && f.retries(err) {
		response, err = f.get()
	}
	if err != nil {
		return nil, err
	}
	f.retrier.Progressed()
	f.URL = response.Request.URL.String()
	f.MediaType = response.Header.Get("Content-Type")
	f.body = response.Body
	f.bodyPosition, f.Size = extent(response)
	f.bodyStart = f.bodyPosition
	f.Version = f.request.Witness.versionOf(f, response.Header, f.Size)
	f.Seekable = f.Size >= 0 && (response.StatusCode == http.StatusPartialContent || response.Header.Get("Accept-Ranges") == "bytes")
	f.EndsByClosing = response.ContentLength < 0 && len(response.TransferEncoding) == 0
	if response.Header.Get("Content-Encoding") == "gzip" { // some servers compress playlists unasked
		err = f.decompress()
	}
	if err == nil && f.bodyPosition > f.position {
		err = errors.New("the server sent another range than was asked for")
	}
	if err != nil {
		f.hangUp()
		return nil, err
	}
	return f, nil
}

func (f *File) decompress() error {
	plain, err := gzip.NewReader(f.body)
	f.body = struct {
		io.Reader
		io.Closer
	}{plain, f.body}
	f.Size, f.Seekable, f.EndsByClosing, f.isCompressed = -1, false, false, true
	return err
}

func (f *File) get() (*http.Response, error) {
	wanted := fmt.Sprintf("bytes=%d-", f.position)
	if f.request.To > 0 {
		wanted += fmt.Sprint(f.request.To - 1)
	}
	return f.client.Get(f.ctx, f.request.URL, http.Header{"Range": {wanted}})
}

func (f *File) retries(failure error) bool {
	if f.request.NoRetry != nil && f.request.NoRetry() {
		return false
	}
	return f.retrier.Wait(f.ctx, failure)
}

// extent returns where in the file an answer starts, and the file's size or −1.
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
		if n > 0 || err == nil { // a body repeats its error at the next read
			f.request.Witness.note(f.position, p[:n])
			f.position += int64(n)
			f.bodyPosition = f.position
			f.retrier.Progressed()
			return n, nil
		}
		if f.Size < 0 {
			if errors.Is(err, io.EOF) {
				return 0, err
			}
			if f.isCompressed || !f.retries(err) || !f.resumes() {
				f.failure = err
				return 0, err
			}
			continue
		}
		// A server may send less of a range than was asked for.
		wasCapped := errors.Is(err, io.EOF) && f.body != nil && f.Seekable && f.bodyPosition > f.bodyStart
		if f.hangUp(); wasCapped {
			continue
		}
		if errors.Is(err, io.EOF) { // the server has sent less than the file's size
			err = ErrCutShort
		}
		if !f.retries(err) {
			return 0, err
		}
	}
}

// resumes asks again for an answer without a length. That is a file's, and not a camera's, if it repeats what has been read.
func (f *File) resumes() bool {
	response, err := f.client.Get(f.ctx, f.request.URL, nil)
	if err != nil {
		return false
	}
	f.hangUp()
	f.body, f.bodyStart = response.Body, 0
	if f.request.Witness.isRepeatedBy(f.body, f.position) {
		f.bodyPosition = f.position
		return true
	}
	return false
}

func (f *File) readOnce(p []byte) (int, error) {
	ahead := f.position - f.bodyPosition
	if f.body == nil || ahead < 0 || ahead > maxSkip && f.Seekable {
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

// reconnect asks for the bytes from the position on. A server without ranges sends the earlier ones again.
func (f *File) reconnect() error {
	f.hangUp()
	response, err := f.get()
	if err != nil {
		return err
	}
	start, size := extent(response)
	if size != f.Size || f.request.Witness.versionOf(f, response.Header, size) != f.Version || start > f.position {
		_ = response.Body.Close() // it is of no use
		return errChanged
	}
	f.body, f.bodyPosition, f.bodyStart = response.Body, start, start
	return nil
}

// Seek implements [io.Seeker]. The next read makes the request, which unless the file is Seekable is for all of it.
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

func (f *File) hangUp() {
	if f.body != nil {
		_ = f.body.Close() // nothing more is wanted of it
		f.body = nil
	}
}

// Close implements [io.Closer].
func (f *File) Close() error {
	f.hangUp()
	return nil
}
