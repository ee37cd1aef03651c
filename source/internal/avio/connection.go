package avio

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// Connection is one reading of a location, for one demuxer.
type Connection struct {
	// URL, Settings and Format are the arguments that FFmpeg opens the input with. Format is nil if FFmpeg is to probe it.
	URL      string
	Settings map[string]string
	Format   *astiav.InputFormat
	// Web describes the server's answer. It is nil for any other kind of input.
	Web *web.File
	// IsPlaylist is set for HLS and DASH.
	IsPlaylist bool

	ctx            context.Context
	location       *Location
	main           *ffmpeg.Stream
	io             *ffmpeg.IO
	tunnel         *tunnel
	isDASH         bool
	live, finished atomic.Bool

	// mu guards the fields below, because an FFmpeg call that was abandoned after a timeout may still be reading.
	mu      sync.Mutex
	failure error
	loss    *loss
}

// Connect starts a reading of the location. It waits for a web server's answer or a TLS handshake, up to the timeout
// for each attempt. A live input gets only one attempt. The caller must close the connection.
func (l *Location) Connect(ctx context.Context, live bool) (*Connection, error) {
	c := &Connection{ctx: ctx, location: l, URL: l.path}
	c.live.Store(live)
	c.Settings = map[string]string{
		// FFmpeg must never treat a name as a pattern of images.
		"pattern_type": "none", "protocol_whitelist": "data",
		// HLS starts at its newest segment, and fetches one segment ahead. Go keeps its connections alive, so FFmpeg must
		// not.
		"live_start_index": "-1", "http_persistent": "0", "http_multiple": "1",
	}
	var err error
	switch {
	case l.Remote == nil:
		err = c.connectLocal()
	case l.Remote.IsWeb():
		err = c.connectWeb()
	case l.Remote.IsCamera():
		err = c.connectCamera()
	default:
		err = c.connectStream()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Connection) connectLocal() error {
	l := c.location
	stream := ffmpeg.Stream{ReadCloser: io.NopCloser(l.pipe), Size: unknownSize}
	if !l.IsPipe() {
		own := &cursor{random: l.random, size: l.size}
		stream = ffmpeg.Stream{ReadCloser: io.NopCloser(own), Seeker: own, Size: l.size}
	}
	if l.path != "" {
		c.URL = "file:" + l.path
		// The concat demuxer opens its files through FFmpeg's own I/O.
		c.Settings["protocol_whitelist"] = "file,data"
	}
	return c.useMain(stream)
}

func unknownSize() int64 { return -1 }

func (c *Connection) connectWeb() (err error) {
	request := web.Request{URL: c.URL, NoRetry: c.live.Load, VersionCheck: &c.location.versionCheck}
	c.Web, err = c.location.client.Open(c.ctx, request)
	if err != nil {
		return err
	}
	c.URL = c.Web.URL
	stream := webStream(c.Web)
	if c.location.SeeksByRereading {
		stream.Seeker = c.Web
	}
	return c.useMain(stream)
}

func webStream(file *web.File) ffmpeg.Stream {
	stream := ffmpeg.Stream{
		ReadCloser: file, Size: func() int64 { return file.Size }, URL: file.URL, MediaType: file.MediaType,
	}
	if file.Seekable {
		stream.Seeker = file
	}
	return stream
}

// useMain makes a stream the connection's main input, and finds out whether it is a playlist.
func (c *Connection) useMain(stream ffmpeg.Stream) error {
	c.main = &stream
	head, err := peek(c.main)
	if err != nil {
		return err
	}
	if len(head) == 0 {
		return ErrEmpty
	}
	c.isDASH = isDASH(head)
	c.IsPlaylist = c.isDASH || isHLS(head)
	if c.IsPlaylist {
		err = c.readPlaylist(c.main)
	}
	watch(c.main, c.fail)
	return err
}

var registerDevices = sync.OnceFunc(astiav.RegisterAllDevices)

func (c *Connection) connectCamera() error {
	registerDevices()
	c.Format = astiav.FindInputFormat("v4l2")
	if c.Format == nil {
		return Permanent{errors.New("this FFmpeg was built without V4L2")}
	}
	return nil
}

func (c *Connection) connectStream() error {
	scheme, transport := c.location.Remote.Scheme, c.location.options.RTSPTransport
	c.URL = scheme + c.URL[len(scheme):] // FFmpeg wants the scheme in lower case
	c.Settings["protocol_whitelist"] = protocols[scheme]
	c.Settings["rtsp_transport"] = transport
	if scheme == "udp" || transport == "udp" {
		// A keyframe comes as one burst, which the default buffer cannot hold.
		c.Settings["buffer_size"] = "4194304"
		c.Settings["overrun_nonfatal"] = "1"
	}
	if scheme == "rtsps" || scheme == "rtmps" {
		return c.connectTunnel()
	}
	return nil
}

// Attach makes a format context read from the connection. Call it after [ffmpeg.WatchFormat], and before the context is
// opened.
func (c *Connection) Attach(format *astiav.FormatContext) {
	if c.main != nil {
		c.io = ffmpeg.TakeOverIO(format, c.main, c.openPart)
	}
}

// SetLive turns off retries. Call it once an input proves to be live.
func (c *Connection) SetLive() { c.live.Store(true) }

func (c *Connection) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failure = err
	}
}

// Failure returns the first error in reading the main input, or nil. FFmpeg cannot pass a Go error on, so callers must
// ask here.
func (c *Connection) Failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// TakeRetryTime returns the time that retries have taken since the last call. A deadline should be extended by that
// time.
func (c *Connection) TakeRetryTime() time.Duration { return c.location.retried.take() }

// Close frees the connection. Close the demuxer first.
func (c *Connection) Close() {
	if c.io != nil {
		c.io.Close()
	} else if c.main != nil {
		_ = c.main.Close() // it was only read
	}
	c.tunnel.close()
}

type retryClock struct{ total atomic.Int64 }

func (r *retryClock) add(time time.Duration) { r.total.Add(int64(time)) }
func (r *retryClock) take() time.Duration    { return time.Duration(r.total.Swap(0)) }
