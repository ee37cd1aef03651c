package avio

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// openPart opens a segment, a key or a nested playlist for FFmpeg, and records any failure to read it.
func (c *Connection) openPart(part ffmpeg.Part) (ffmpeg.Stream, error) {
	stream, err := c.openAllowed(part)
	if err != nil {
		c.noteLoss(part, "opened", err)
		return stream, err
	}
	if name, _, _ := strings.Cut(part.URL, "?"); strings.HasSuffix(name, ".m3u8") {
		if err := c.readPlaylist(&stream); err != nil {
			_ = stream.Close() // it was only read
			c.noteLoss(part, "opened", err)
			return stream, err
		}
	}
	c.noteOpened(part)
	watch(&stream, func(err error) { c.noteLoss(part, "read", err) })
	return stream, nil
}

// openAllowed opens a part if the input may name it. A web input may name only HTTP and HTTPS URLs, a file only files,
// and a pipe or a reader nothing.
func (c *Connection) openAllowed(part ffmpeg.Part) (ffmpeg.Stream, error) {
	scheme := strings.ToLower(anyScheme.FindString(part.URL))
	l := c.location
	switch {
	case strings.HasPrefix(scheme, "crypto"):
		return c.openEncrypted(part)
	case l.Remote.IsWeb() && (scheme == "http:" || scheme == "https:"):
		request := web.Request{URL: part.URL, From: part.From, To: part.To, Reached: true, NoRetry: c.skipsRetries}
		file, err := l.client.Open(c.ctx, request)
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

// openEncrypted opens and decrypts an HLS segment that uses AES-128, which is CBC with PKCS #7 padding (RFC 8216,
// section 4.3.2.4).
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
