// Package demux opens an input, chooses its video stream, and yields that stream's packets.
package demux

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// DefaultTimeout is for opening a remote input, and for each read.
const DefaultTimeout = 10 * time.Second

// Options say how an input is opened.
type Options struct {
	// Stream is the index of the stream to read, or nil for the main video stream.
	Stream *int
	// Live says whether the input is live. It is nil if that is to be guessed.
	Live *bool
	// Timeout is 0 for the default, which shrinks for a camera that answers quickly.
	Timeout       time.Duration
	Insecure      bool
	RTSPTransport string
	// FrameRate is the frame rate of an image sequence, or 0 for 25.
	FrameRate float64
}

// Input is a location, together with what earlier demuxers have learnt about it. It is not safe for concurrent use.
type Input struct {
	*avio.Location
	options Options
	// sequence holds the paths of an image sequence. The location is then the first picture.
	sequence         []string
	opening, reading adaptiveTimeout
	// live is nil until it is known whether the input is live.
	live *bool
	// paced is set once a web server has been seen to send in real time.
	paced bool
}

// Locate finds a path, a pattern of pictures or a URL. The caller must close the input.
func Locate(ctx context.Context, path string, options Options) (*Input, error) {
	sequence, err := avio.FindSequence(path)
	if err != nil {
		return nil, err
	}
	if sequence != nil {
		path = sequence[0]
	}
	location, err := avio.Locate(ctx, path, avio.Options{
		Timeout: cmp.Or(options.Timeout, DefaultTimeout), Insecure: options.Insecure, RTSPTransport: options.RTSPTransport,
	})
	if err != nil {
		return nil, err
	}
	in := At(location, options)
	in.sequence = sequence
	return in, nil
}

// At returns an input that reads a location. The input takes over the location.
func At(location *avio.Location, options Options) *Input {
	in := &Input{Location: location, options: options, live: options.Live}
	remote := location.Remote
	// Only a web address can leave it open whether the input is live. Any other remote is live, and a local input is not.
	isAmbiguous := remote.IsWeb() && remote.MayBeLive()
	if in.live == nil && !isAmbiguous {
		in.live = new(remote != nil && !remote.IsWeb())
	}
	in.opening = adaptiveTimeout{timeout: in.Timeout(), needed: 1}
	in.reading = adaptiveTimeout{timeout: in.Timeout(), needed: minReadsToAdapt}
	if options.Timeout > 0 {
		in.useFixedTimeouts()
	}
	return in
}

// Timeout is the longest wait for a remote input.
func (in *Input) Timeout() time.Duration { return cmp.Or(in.options.Timeout, DefaultTimeout) }

// OpeningTimeout returns the timeout for opening the input again, based on how long opening has taken before.
func (in *Input) OpeningTimeout() time.Duration { return in.opening.limit() }

// IsLive reports whether the input is known to be live.
func (in *Input) IsLive() bool { return in.live != nil && *in.live }

// IsLivenessKnown reports whether it is settled that the input is live, or that it is not.
func (in *Input) IsLivenessKnown() bool { return in.live != nil }

// Identity names the input's stream for as long as the process runs. It is empty where the input cannot be found again.
func (in *Input) Identity() string {
	identity := in.Location.Identity()
	switch {
	case identity == "" || in.sequence != nil:
		return ""
	case in.options.Stream != nil:
		return fmt.Sprint(*in.options.Stream, " ", identity)
	}
	return "main " + identity
}

// useFixedTimeouts stops the timeouts from adapting.
func (in *Input) useFixedTimeouts() {
	in.opening.longest, in.reading.longest = in.opening.timeout, in.reading.timeout
}
