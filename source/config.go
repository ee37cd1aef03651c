// Package source turns files, images, pipes and live streams into frames. It demuxes an input, decodes it on NVDEC,
// through VA-API or in software, and selects frames. A [Reader] goes through an input once, and a [Video] reads a file
// in any order.
//
// A frame's number and time are the same however the frame was reached. The first use of the package redirects FFmpeg's
// log, for the whole process, into the errors that are returned.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/plan"
	"github.com/vidinfer/vidinfer/source/raw"
)

// The failures that callers may want to tell apart.
var (
	// ErrNoVideo is returned for an input with no video stream. Cover art does not count as video.
	ErrNoVideo = demux.ErrNoVideo
	// ErrTooLarge is returned for pictures beyond [interop.MaxSide].
	ErrTooLarge = demux.ErrTooLarge
	// ErrSelection is returned when a selection is empty, or names a frame past the end.
	ErrSelection = plan.ErrSelection
	// ErrDamaged is returned for damage under [Config.Strict].
	ErrDamaged = errors.New("damaged")
	// ErrUnauthorized is returned when a server refuses the user or the password.
	ErrUnauthorized = avio.ErrUnauthorized
)

// Decoder names a way of decoding.
type Decoder string

// The decoders.
const (
	// Auto uses the hardware decoder of the GPU that kernels run on, if that decoder supports the stream. Otherwise it
	// decodes in software.
	Auto  Decoder = "auto"
	NVDEC Decoder = "nvdec"
	// VAAPI may be followed by a colon and the path of a render node.
	VAAPI    Decoder = "vaapi"
	Software Decoder = "software"
	// NoDecoder appears in the [Route] of raw frames and of [Input.OwnFrames].
	NoDecoder Decoder = "none"
)

// kind returns the decoder without a render node's path, or Auto if the decoder is unset.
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

// Transport is the protocol that carries the video of an RTSP session.
type Transport string

// The transports.
const (
	TCP Transport = "tcp"
	UDP Transport = "udp"
)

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
	// FrameRate is the frame rate of an image sequence, such as frame_%04d.png. The default is 25.
	FrameRate float64
	// Exact makes Open index the whole stream, so that [Info] has the true frame count and duration.
	Exact bool
	// Decoder defaults to Auto. With NVDEC or VAAPI, a stream that the hardware cannot decode is an error.
	Decoder Decoder
	// Threads is the number of threads of a software decoder. The default is a few more than the cores, up to 16.
	Threads int
	// Strict makes damage an error. By default a damaged input gives the frames that decode.
	Strict bool

	// Live, if set, says whether the inputs are live, which is otherwise guessed. A file that is marked live is played in
	// real time. Set Live to make [Input.OwnFrames] live when its frames do not have Received set.
	Live *bool
	// Timeout bounds the opening of a URL or a camera, and each read. When it expires, the error matches
	// [os.ErrDeadlineExceeded]. The default is 10 s, which shrinks to as little as 2.5 s for a camera that has been
	// answering quickly.
	Timeout time.Duration
	// NoRetry makes a live input fail at its first fault, instead of reconnecting.
	NoRetry bool
	// RTSPTransport defaults to TCP.
	RTSPTransport Transport
	// Insecure accepts any TLS certificate. By default, a server's certificate must be signed by one of the system's
	// certificate authorities, or by an authority in the file that SSL_CERT_FILE names.
	Insecure bool

	// Recorder, if set, can cut clips out of the packets of the inputs that are read through.
	Recorder *Recorder
}

func (c Config) isMarkedLive() bool { return c.Live != nil && *c.Live }

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	switch {
	case c.Stream != nil && *c.Stream < 0:
		return fmt.Errorf("stream %d: want an index from 0", *c.Stream)
	case c.Timeout < 0:
		return fmt.Errorf("timeout %v: want a time above 0", c.Timeout)
	case c.Count > 0 && c.isMarkedLive():
		return errNoCount
	case c.FrameRate != 0 && !(c.FrameRate >= 1e-3 && c.FrameRate <= 1e6):
		return fmt.Errorf("frame rate %g: want 0.001 to 1000000", c.FrameRate)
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

// MayBeLive reports whether an input could be live, without opening it. It is false for a file, and for a pipe that is
// read as a file.
func (c Config) MayBeLive(in Input) bool {
	if c.Live != nil {
		return *c.Live
	}
	return in.remote().MayBeLive()
}

// Version asks a web server for the current version of an input, which frames read now would carry as
// [interop.Stamp.Version]. It returns "" for an input that is not on the web.
func (c Config) Version(ctx context.Context, in Input) (string, error) {
	if !in.remote().IsWeb() {
		return "", nil
	}
	input, err := c.locate(ctx, in)
	if err != nil {
		return "", err
	}
	defer input.Close()
	return input.Version(ctx)
}
