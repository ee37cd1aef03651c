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

// protocols lists the protocols that FFmpeg itself may open for each scheme. Go makes all HTTP requests and TLS
// connections. No scheme allows the file protocol, so a remote playlist cannot name a local file.
var protocols = map[string]string{
	"http": "data", "https": "data", "rtsp": "rtp,udp,tcp", "rtsps": "rtp,srtp,udp,tcp",
	"rtmp": "rtmp,tcp", "rtmps": "rtmp,tcp", "srt": "srt", "udp": "udp", "rtp": "rtp,udp", "tcp": "tcp",
}

var (
	urlScheme  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)
	cameraPath = regexp.MustCompile(`^/dev/(video\d+$|v4l/)`)
)

// Remote is a URL, or a camera on this machine. Unlike a file it can keep a read waiting, and unlike a pipe it can be
// opened again.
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

// ParseRemote parses a URL or a camera's path. It returns nil for files and pipes.
func ParseRemote(path string) (*Remote, error) {
	if !IsURL(path) {
		if isCamera(path) {
			return &Remote{Path: path}, nil
		}
		return nil, nil
	}
	address, err := url.Parse(path)
	if err != nil || redact.IsMisread(path) {
		// Many cameras' manuals show a password unescaped. The password then runs up to the last @.
		address, err = url.Parse(redact.URL(path))
		userInfo, _, _ := strings.Cut(path[strings.Index(path, "//")+2:], "@")
		if err != nil || strings.ContainsAny(userInfo, "/?#") {
			return nil, errors.New("not a valid URL: in a password, write / as %2F, ? as %3F and # as %23")
		}
	}
	switch {
	case protocols[address.Scheme] == "":
		return nil, fmt.Errorf("%s: is not supported: want http, https, rtsp, rtsps, rtmp, rtmps, srt, udp, rtp or tcp",
			address.Scheme)
	case address.Host == "":
		return nil, errors.New("the URL has no host")
	}
	return &Remote{Scheme: address.Scheme, Path: address.Path}, nil
}

// isCamera reports whether a path is a V4L2 device, or has the name of a device that is not plugged in yet.
func isCamera(path string) bool {
	if cameraPath.MatchString(path) {
		return true
	}
	const video4linux = 81 // the major device number
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return false
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFCHR && unix.Major(stat.Rdev) == video4linux
}
