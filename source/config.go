// Package source turns files, images, pipes and live streams into frames: it demuxes, decodes on NVDEC, through VA-API or in software,
// and selects.
//
// A frame's number and time are the same however it was reached. The first use of the package redirects FFmpeg's
// log, for the whole process, into the errors that are returned.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/choice"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/raw"
)

// The failures that callers may want to tell apart.
var (
	// ErrNoVideo is returned for an input with no video stream. Cover art is not one.
	ErrNoVideo = errors.New("no video stream")
	// ErrTooLarge is returned for pictures beyond [interop.MaxSide].
	ErrTooLarge = fmt.Errorf("pictures may have at most %d pixels on a side, and %d in all", interop.MaxSide, maxPixels)
	// ErrSelection is returned when a selection is empty, or names a frame past the end.
	ErrSelection = errors.New("the selection cannot be met")
	// ErrDamaged is returned for damage under [Config.Strict].
	ErrDamaged = errors.New("damaged")
	// ErrUnauthorized is returned when a server refuses the user or the password.
	ErrUnauthorized = avio.ErrUnauthorized
)

// maxPixels is above a 200-megapixel photograph, and below where FFmpeg's own arithmetic ends.
const maxPixels = 250_000_000

// Decoder names a way of decoding.
type Decoder string

// The decoders.
const (
	// Auto uses the decoder of the GPU that kernels run on, if it takes the stream, and otherwise software.
	Auto  Decoder = "auto"
	NVDEC Decoder = "nvdec"
	// VAAPI may be followed by a colon and the path of a render node.
	VAAPI    Decoder = "vaapi"
	Software Decoder = "software"
	// NoDecoder is in the route of raw frames, and of a caller's own.
	NoDecoder Decoder = "none"
)

// kind leaves out the path.
func (d Decoder) kind() Decoder {
	if strings.HasPrefix(string(d), string(VAAPI)+":") {
		return VAAPI
	}
	return cmp.Or(d, Auto)
}

// Fields says how interlaced pictures are read.
type Fields string

// The ways to read interlaced pictures.
const (
	// Weave keeps both fields.
	Weave Fields = "weave"
	// FirstField stretches the earlier field to full height.
	FirstField Fields = "first"
)

// Transport carries RTSP's video.
type Transport string

// The transports.
const (
	TCP Transport = "tcp"
	UDP Transport = "udp"
)

const defaultTimeout = 10 * time.Second

// Config says how to read an input. The zero value gives every frame of the main stream.
type Config struct {
	Selection
	// Stream is the stream's index, as ffprobe gives it. The default is the largest video stream.
	Stream *int
	// ROI becomes each frame's region of interest. The default is the whole picture.
	ROI image.Rectangle
	// Fields defaults to Weave.
	Fields Fields
	// Matrix and Range, where set, override what YUV video is tagged with.
	Matrix interop.Matrix
	Range  interop.Range
	// Raw, if set, says that the inputs are headerless frames.
	Raw *raw.Config
	// Decoder defaults to Auto. Any other that cannot serve is an error.
	Decoder Decoder
	// Threads is how many a software decoder uses. The default is a few more than the cores, up to 16.
	Threads int
	// Strict makes damage an error. By default a damaged input gives the frames that decode.
	Strict bool

	// Live, if set, overrides the guess of which inputs are. A file that is called live is played in real time.
	Live *bool
	// Timeout bounds the opening of a URL or a camera, and each read. An error of it is [os.ErrDeadlineExceeded]. The
	// default is 10 s, or as little as 2.5 s once a camera has shown itself to be quick.
	Timeout time.Duration
	// NoRetry makes a live input's first fault its failure.
	NoRetry bool
	// RTSPTransport defaults to TCP.
	RTSPTransport Transport
	// Insecure accepts any server's certificate. By default the machine's authorities, or those in the file that
	// SSL_CERT_FILE names, must vouch for it.
	Insecure bool
}

func (c Config) timeout() time.Duration { return cmp.Or(c.Timeout, defaultTimeout) }

func (c Config) calledLive() bool { return c.Live != nil && *c.Live }

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	switch {
	case c.Stream != nil && *c.Stream < 0:
		return fmt.Errorf("stream %d: want an index from 0", *c.Stream)
	case c.Timeout < 0:
		return fmt.Errorf("timeout %v: want a time above 0", c.Timeout)
	case c.Count > 0 && c.calledLive():
		return errNoCount
	case c.Threads < 0:
		return fmt.Errorf("%d threads: want 1 or more", c.Threads)
	case c.ROI != image.Rectangle{} && c.ROI.Empty():
		return fmt.Errorf("the region of interest %v is empty", c.ROI)
	case c.Raw != nil && c.Stream != nil && *c.Stream != 0:
		return fmt.Errorf("stream %d: raw frames have only stream 0", *c.Stream)
	case c.Raw != nil && c.Raw.Validate() != nil:
		return c.Raw.Validate()
	}
	return cmp.Or(
		c.validate(),
		choice.Check("decoder", c.Decoder.kind(), Auto, NVDEC, VAAPI, Software),
		choice.Check("RTSP transport", c.RTSPTransport, TCP, UDP),
		choice.Check("fields", c.Fields, Weave, FirstField),
		choice.Check("matrix", c.Matrix, interop.BT601, interop.BT709, interop.BT2020),
		choice.Check("range", c.Range, interop.Limited, interop.Full),
	)
}
