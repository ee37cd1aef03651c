package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/asticode/go-astiav"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/redact"
)

const webProtocols = "http,https,tcp,tls,crypto,data,httpproxy"

// protocols lists what FFmpeg may open on behalf of each scheme. None has files, so no playlist can name one.
var protocols = map[string]string{
	"http": webProtocols, "https": webProtocols, "rtsp": "rtp,udp,tcp", "rtsps": "rtp,srtp,udp,tcp,tls",
	"rtmp": "rtmp,tcp", "rtmps": "rtmps,tcp,tls", "srt": "srt", "udp": "udp", "rtp": "rtp,udp", "tcp": "tcp",
}

var (
	// streamExtension is that of a file or of a stream, and streamWord is in the paths of cameras and playlists.
	streamExtension = regexp.MustCompile(`(?i)\.(ts|flv|mjpe?g)$`)
	streamWord      = regexp.MustCompile(`(?i)mjpe?g|\.(m3u8|mpd|cgi)$`)
	cameraPath      = regexp.MustCompile(`^/dev/(video\d+$|v4l/)`)
)

// remote is an input that can keep a read waiting, and that can be opened again: a URL, or a camera on this machine.
type remote struct {
	// scheme is empty for a camera.
	scheme, path string
}

func (r *remote) isWeb() bool { return protocols[r.scheme] == webProtocols }

// namesFile is true of a web address that ends as a video's name does.
func (r *remote) namesFile() bool { return r.isWeb() && mediaExtension.MatchString(r.path) }

// mayBeLive is false where the name settles it.
func (r *remote) mayBeLive() bool { return !r.namesFile() || streamExtension.MatchString(r.path) }

// seemsLive guesses from a failure to open it. A server that answers that it has no such file is believed.
func (r *remote) seemsLive(failure error) bool {
	_, isDown := errors.AsType[unreachable](failure)
	return !r.isWeb() || r.namesStream() || !r.namesFile() && isDown
}

// namesStream is true of a web address that looks like a camera's or a playlist's.
func (r *remote) namesStream() bool { return streamWord.MatchString(r.path) && r.mayBeLive() }

// unreachable is a failure to get any answer.
type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

// remoteOf returns nil for files and pipes.
func remoteOf(in Input) (*remote, error) {
	if !in.IsURL() {
		if in.Reader == nil && in.OwnFrames == nil && isCamera(in.Path) {
			return &remote{path: in.Path}, nil
		}
		return nil, nil
	}
	address, err := url.Parse(in.Path)
	if err != nil || redact.IsMisread(in.Path) {
		// FFmpeg takes what many cameras' manuals print: a password as it is, up to the last @.
		address, err = url.Parse(redact.URL(in.Path))
		if userInfo, _, _ := strings.Cut(in.Path[strings.Index(in.Path, "//")+2:], "@"); err != nil || strings.ContainsAny(userInfo, "/?#") {
			return nil, errors.New("not a valid URL: in a password, write / as %2F, ? as %3F and # as %23")
		}
	}
	switch {
	case protocols[address.Scheme] == "":
		return nil, fmt.Errorf("%s: is not supported: want http, https, rtsp, rtsps, rtmp, rtmps, srt, udp, rtp or tcp", address.Scheme)
	case address.Host == "":
		return nil, errors.New("the URL has no host")
	}
	return &remote{scheme: address.Scheme, path: address.Path}, nil
}

// isCamera is also true of one that is not plugged in yet.
func isCamera(path string) bool {
	const video4linux = 81
	var stat unix.Stat_t
	return cameraPath.MatchString(path) || unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR && unix.Major(stat.Rdev) == video4linux
}

var registerDevices = sync.OnceFunc(astiav.RegisterAllDevices)

// prepare gives FFmpeg's options, and the demuxer if that is not to be probed for.
func (r *remote) prepare(config Config) (map[string]string, *astiav.InputFormat, error) {
	if r.scheme == "" {
		registerDevices()
		format := astiav.FindInputFormat("v4l2")
		if format == nil {
			return nil, nil, hopeless{errors.New("this FFmpeg was built without V4L2")}
		}
		return nil, format, nil
	}
	options := map[string]string{
		"protocol_whitelist": protocols[r.scheme], "rtsp_transport": string(cmp.Or(config.RTSPTransport, TCP)),
		// HLS starts at its newest segment.
		"live_start_index": "-1",
		// A download that is cut goes on from where it was, if the server takes ranges.
		"reconnect": "1", "reconnect_max_retries": "3",
		// Without this FFmpeg 8.1 asks the server to hang up, and yet sends its next request on that connection.
		"multiple_requests": "1",
	}
	if r.scheme == "udp" || config.RTSPTransport == UDP {
		// A keyframe comes as one burst, which the default buffer cannot hold.
		options["buffer_size"], options["overrun_nonfatal"] = "4194304", "1"
	}
	return options, nil, nil
}

// hopeless is a failure that another attempt would not mend.
type hopeless struct{ error }

func (h hopeless) Unwrap() error { return h.error }

// errHungUp is all that some RTMP servers say to a wrong password. Their pause, which is to slow guessing down, tells
// it from a stream that is not there.
var errHungUp = errors.New("the server waits and then hangs up")

var errUntrusted = errors.New("the server's certificate is not trusted, has expired or is another host's: " +
	"name its authority's file in SSL_CERT_FILE, or give --insecure")

// badCertificate matches what FFmpeg logs on OpenSSL and on GnuTLS.
var badCertificate = regexp.MustCompile(`certificate verify failed|certificate failed verification|owner does not match hostname`)

var rtmpRefusal = regexp.MustCompile(`(?i)authenticat|authori[sz]|credentials|incorrect username|access ?denied`)

// sortFailure says what kind a failure to open is.
func (r *remote) sortFailure(err error, took time.Duration) error {
	isRTMP := strings.HasPrefix(r.scheme, "rtmp")
	code, _ := errors.AsType[astiav.Error](err)
	switch errno := unix.Errno(-code); {
	case badCertificate.MatchString(err.Error()):
		return errUntrusted
	case strings.Contains(err.Error(), "SSL_CTX_load_verify_locations"):
		return hopeless{fmt.Errorf("SSL_CERT_FILE names %q, which is not a readable file of PEM certificates", ffmpeg.Authorities())}
	case code == astiav.ErrHttpUnauthorized || code == astiav.ErrHttpForbidden || isRTMP && rtmpRefusal.MatchString(err.Error()):
		return ErrUnauthorized
	case isRTMP && took > time.Second && errno == unix.EIO && strings.HasSuffix(err.Error(), "opened: "+code.Error()):
		return errHungUp
	case code == astiav.ErrProtocolNotFound:
		return hopeless{fmt.Errorf("this FFmpeg was built without %s", strings.ToUpper(r.scheme))}
	case r.scheme == "" && (errors.Is(errno, fs.ErrPermission) || errno == unix.ENOTTY || errno == unix.ENODEV):
		return hopeless{err}
	case errors.Is(err, os.ErrDeadlineExceeded) || code < 0 && unix.ErrnoName(errno) != "":
		return unreachable{err}
	}
	return err
}

// MayBeLive is false if an input is known to be a file, or a pipe that is read as one, without opening it.
func (c Config) MayBeLive(in Input) bool {
	if c.Live != nil {
		return *c.Live
	}
	r, _ := remoteOf(in)
	return r != nil && r.mayBeLive()
}
