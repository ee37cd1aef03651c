package avio

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/redact"
)

// protocols lists what FFmpeg itself may open on behalf of each scheme. Go makes the web's requests and all TLS
// connections. No scheme has files, so no playlist can name one.
var protocols = map[string]string{
	"http": "data", "https": "data", "rtsp": "rtp,udp,tcp", "rtsps": "rtp,srtp,udp,tcp",
	"rtmp": "rtmp,tcp", "rtmps": "rtmp,tcp", "srt": "srt", "udp": "udp", "rtp": "rtp,udp", "tcp": "tcp",
}

var (
	urlScheme  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)
	cameraPath = regexp.MustCompile(`^/dev/(video\d+$|v4l/)`)
)

// Remote is an input that can keep a read waiting, and that can be opened again: a URL, or a camera on this machine.
type Remote struct {
	// Scheme is empty for a camera.
	Scheme, Path string
}

// IsWeb is true of HTTP and HTTPS. It is false for a nil Remote.
func (r *Remote) IsWeb() bool { return r != nil && (r.Scheme == "http" || r.Scheme == "https") }

// IsCamera is true of a V4L2 device. It is false for a nil Remote.
func (r *Remote) IsCamera() bool { return r != nil && r.Scheme == "" }

// IsURL reports whether a path starts with a scheme.
func IsURL(path string) bool { return urlScheme.MatchString(path) }

// ParseRemote returns nil for files and pipes.
func ParseRemote(path string) (*Remote, error) {
	if !IsURL(path) {
		if isCamera(path) {
			return &Remote{Path: path}, nil
		}
		return nil, nil
	}
	address, err := url.Parse(path)
	if err != nil || redact.IsMisread(path) {
		// Many cameras' manuals print a password as it is, up to the last @.
		address, err = url.Parse(redact.URL(path))
		if userInfo, _, _ := strings.Cut(path[strings.Index(path, "//")+2:], "@"); err != nil || strings.ContainsAny(userInfo, "/?#") {
			return nil, errors.New("not a valid URL: in a password, write / as %2F, ? as %3F and # as %23")
		}
	}
	switch {
	case protocols[address.Scheme] == "":
		return nil, fmt.Errorf("%s: is not supported: want http, https, rtsp, rtsps, rtmp, rtmps, srt, udp, rtp or tcp", address.Scheme)
	case address.Host == "":
		return nil, errors.New("the URL has no host")
	}
	return &Remote{Scheme: address.Scheme, Path: address.Path}, nil
}

// isCamera is also true of one that is not plugged in yet.
func isCamera(path string) bool {
	const video4linux = 81
	var stat unix.Stat_t
	return cameraPath.MatchString(path) || unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR && unix.Major(stat.Rdev) == video4linux
}
