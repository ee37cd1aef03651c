package avio

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// maxPartBytes bounds a manifest or an encrypted segment, which are held whole.
const maxPartBytes = 512 << 20

var (
	dashStart = regexp.MustCompile(`(?s)^\x{FEFF}?\s*(<[?!].*)?<MPD\b`)
	// listNumbering is a SegmentList's startNumber.
	listNumbering = regexp.MustCompile(`(<SegmentList\b[^>]*?)\sstartNumber\s*=\s*("[^"]*"|'[^']*')`)
	dynamicType   = regexp.MustCompile(`\btype\s*=\s*["']dynamic`)
	// anyScheme is how FFmpeg tells a protocol from a file's name.
	anyScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
)

func isHLS(head []byte) bool  { return bytes.HasPrefix(head, []byte("#EXTM3U")) }
func isDASH(head []byte) bool { return dashStart.Match(head) }

// readPlaylist reads a playlist or a manifest whole, and notes whether it is finished.
//
// It takes startNumber out of a finished DASH manifest's segment lists. FFmpeg 8.1 uses that number as a place in the
// list, and so skips as many segments.
func (c *Connection) readPlaylist(stream *ffmpeg.Stream) error {
	text, err := readWhole(stream)
	if err != nil {
		return err
	}
	if c.isDASH && !dynamicType.Match(text) {
		text = listNumbering.ReplaceAll(text, []byte("$1"))
		c.finished.Store(true)
	} else if bytes.Contains(text, []byte("#EXT-X-ENDLIST")) {
		c.finished.Store(true)
	}
	replaceContents(stream, text)
	return nil
}

// IsFinished reports whether a playlist has said that it has all its segments.
func (c *Connection) IsFinished() bool { return c.finished.Load() }

func readWhole(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxPartBytes+1))
	if len(data) > maxPartBytes {
		return nil, fmt.Errorf("a manifest or an encrypted segment may have %d MiB", maxPartBytes>>20)
	}
	return data, err
}

// loss is a part that could not be read, which FFmpeg passes over in silence.
type loss struct {
	err error
	url string
	// maybeEnd, if not 0, is the DASH rendition in which nothing after this part has opened. FFmpeg asks for segments
	// past the end.
	maybeEnd uintptr
}

// TakeLoss returns the first part that could not be read since the last call, or nil. One that may lie past the
// playlist's end counts only if the video has proved short.
func (c *Connection) TakeLoss(isShort bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	lost := c.loss
	if lost == nil || lost.maybeEnd != 0 && !isShort {
		return nil
	}
	c.loss = nil
	return lost.err
}

func (c *Connection) noteLoss(part ffmpeg.Part, verb string, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loss != nil && (c.loss.maybeEnd == 0 || c.loss.maybeEnd == part.Rendition) {
		return
	}
	name, _, _ := strings.Cut(redact.URL(part.URL), "?")
	c.loss = &loss{url: part.URL, err: fmt.Errorf("its part %q cannot be %s: %w", path.Base(name), verb, cause)}
	status := web.Status(cause)
	if c.isDASH && (status == http.StatusNotFound || status == http.StatusForbidden || errors.Is(cause, fs.ErrNotExist)) {
		c.loss.maybeEnd = part.Rendition
	}
}

func (c *Connection) noteOpened(part ffmpeg.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.loss == nil || c.loss.maybeEnd != part.Rendition:
	case c.loss.url == part.URL: // a live segment that had yet to be made
		c.loss = nil
	default:
		c.loss.maybeEnd = 0
	}
}

// givesUp is true where a retry would gain nothing: a live stream goes on to its next segment, and a download with
// one part lost has failed.
func (c *Connection) givesUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.live.Load() || c.loss != nil && c.loss.maybeEnd == 0
}

func (c *Connection) openPart(part ffmpeg.Part) (ffmpeg.Stream, error) {
	stream, err := c.openAllowed(part)
	if name, _, _ := strings.Cut(part.URL, "?"); err == nil && strings.HasSuffix(name, ".m3u8") {
		if err = c.readPlaylist(&stream); err != nil {
			_ = stream.Close() // it was only read
		}
	}
	if err != nil {
		c.noteLoss(part, "opened", err)
		return stream, err
	}
	c.noteOpened(part)
	watch(&stream, func(err error) { c.noteLoss(part, "read", err) })
	return stream, nil
}

// openAllowed lets a web input name only URLs, a file only files, and a pipe or a reader neither.
func (c *Connection) openAllowed(part ffmpeg.Part) (ffmpeg.Stream, error) {
	scheme := strings.ToLower(anyScheme.FindString(part.URL))
	l := c.location
	switch {
	case strings.HasPrefix(scheme, "crypto"):
		return c.openEncrypted(part)
	case l.Remote.IsWeb() && (scheme == "http:" || scheme == "https:"):
		file, err := l.client.Open(c.ctx, web.Request{URL: part.URL, From: part.From, To: part.To, Reached: true, NoRetry: c.givesUp})
		if err != nil {
			return ffmpeg.Stream{}, err
		}
		return webStream(file), nil
	case l.Remote == nil && l.path != "" && (scheme == "" || scheme == "file:"):
		return openFile(part.URL[len(scheme):], part.From)
	}
	return ffmpeg.Stream{}, errors.New("a file may name only files, a URL only http and https URLs, and a pipe neither")
}

func openFile(name string, from int64) (ffmpeg.Stream, error) {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() { // opening a pipe would block
		return ffmpeg.Stream{}, errors.New("not a file")
	}
	file, err := os.Open(name)
	if err != nil {
		return ffmpeg.Stream{}, errors.Unwrap(err)
	}
	own := &cursor{random: file, size: func() int64 { return fileSize(file) }, position: from}
	return ffmpeg.Stream{ReadCloser: readCloser{own, file}, Seeker: own, Size: own.size}, nil
}

// openEncrypted undoes HLS's AES-128, which is CBC with PKCS #7 padding (RFC 8216, section 4.3.2.4).
func (c *Connection) openEncrypted(part ffmpeg.Part) (ffmpeg.Stream, error) {
	key, _ := hex.DecodeString(part.Key) // the lengths are checked below
	iv, _ := hex.DecodeString(part.IV)
	block, err := aes.NewCipher(key)
	if err != nil || len(iv) != aes.BlockSize {
		return ffmpeg.Stream{}, errors.New("it is encrypted, and has no key")
	}
	stream, err := c.openAllowed(ffmpeg.Part{URL: part.URL[len("crypto+"):], From: part.From, To: part.To})
	if err != nil {
		return stream, err
	}
	var from io.Reader = stream
	if part.To > 0 {
		from = io.LimitReader(stream, part.To-part.From)
	}
	data, err := readWhole(from)
	if err == nil && (len(data) == 0 || len(data)%aes.BlockSize != 0) {
		err = web.ErrCutShort
	}
	if err != nil {
		_ = stream.Close() // it was only read
		return stream, err
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(data, data)
	padding := min(int(data[len(data)-1]), aes.BlockSize)
	replaceContents(&stream, data[:len(data)-padding])
	return stream, nil
}
