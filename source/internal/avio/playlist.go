package avio

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// maxPartBytes bounds a manifest or an encrypted segment, both of which are held whole in memory.
const maxPartBytes = 512 << 20

var (
	dashStart = regexp.MustCompile(`(?s)^\x{FEFF}?\s*(<[?!].*)?<MPD\b`)
	// listNumbering is a SegmentList's startNumber.
	listNumbering = regexp.MustCompile(`(<SegmentList\b[^>]*?)\sstartNumber\s*=\s*("[^"]*"|'[^']*')`)
	dynamicType   = regexp.MustCompile(`\btype\s*=\s*["']dynamic`)
	// anyScheme matches what FFmpeg treats as a protocol rather than as a file's name.
	anyScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)
)

func isHLS(head []byte) bool  { return bytes.HasPrefix(head, []byte("#EXTM3U")) }
func isDASH(head []byte) bool { return dashStart.Match(head) }

// readPlaylist reads a whole playlist or manifest into memory, and records whether it is finished.
//
// It removes startNumber from the segment lists of a finished DASH manifest. FFmpeg 8.1 wrongly uses startNumber as an
// index into the list, and so skips that many segments.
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
