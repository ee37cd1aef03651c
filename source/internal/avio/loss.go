package avio

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// loss records a part of a playlist that could not be read. FFmpeg skips such a part without reporting it.
type loss struct {
	err error
	url string
	// maybeEnd, if not 0, says that the part may just lie past the end, since FFmpeg asks for DASH segments that do not
	// exist. Its value is the part's rendition. It is cleared when a later part of that rendition opens.
	maybeEnd uintptr
}

// TakeLoss returns the error of the first part that could not be read since the last call, or nil. A part that may lie
// past the playlist's end counts only if isShort says that the video ended too early.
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
	isMissing := status == http.StatusNotFound || status == http.StatusForbidden || errors.Is(cause, fs.ErrNotExist)
	if c.isDASH && isMissing {
		c.loss.maybeEnd = part.Rendition
	}
}

// noteOpened revises a loss that may have been the playlist's end, now that a part of the same rendition has opened.
func (c *Connection) noteOpened(part ffmpeg.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.loss == nil || c.loss.maybeEnd != part.Rendition:
	case c.loss.url == part.URL: // a live segment that did not exist yet at the first attempt
		c.loss = nil
	default:
		c.loss.maybeEnd = 0
	}
}

// skipsRetries reports whether retrying a part would gain nothing. A live stream moves on to its next segment, and a
// download that has lost a part has already failed.
func (c *Connection) skipsRetries() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.live.Load() || c.loss != nil && c.loss.maybeEnd == 0
}
