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
	// Stream is nil for the main one.
	Stream *int
	// Live is nil where that is to be guessed.
	Live *bool
	// Timeout is 0 for the default, which adapts to a quick camera.
	Timeout       time.Duration
	Insecure      bool
	RTSPTransport string
	// FrameRate is that of an image sequence, or 0 for 25.
	FrameRate float64
}

// Input is a location, with what its demuxers have taught. It is for one goroutine at a time.
type Input struct {
	*avio.Location
	options Options
	// sequence holds the pictures of an image sequence. The location is then the first.
	sequence         []string
	opening, reading adaptiveTimeout
	// live is nil until it is known.
	live *bool
	// paced is set once a web server has been seen to send in real time.
	paced bool
}

// Locate finds a path, a pattern of pictures or a URL. Close must follow.
func Locate(ctx context.Context, path string, options Options) (*Input, error) {
	sequence, err := avio.FindSequence(path)
	if err != nil {
		return nil, err
	}
	if sequence != nil {
		path = sequence[0]
	}
	timeout := cmp.Or(options.Timeout, DefaultTimeout)
	location, err := avio.Locate(ctx, path, avio.Options{Timeout: timeout, Insecure: options.Insecure, RTSPTransport: options.RTSPTransport})
	if err != nil {
		return nil, err
	}
	in := At(location, options)
	in.sequence = sequence
	return in, nil
}

// At makes an input of a location, which it then owns.
func At(location *avio.Location, options Options) *Input {
	in := &Input{Location: location, options: options, live: options.Live}
	if remote := location.Remote; in.live == nil && (!remote.IsWeb() || !remote.MayBeLive()) {
		in.live = new(remote != nil && !remote.IsWeb())
	}
	in.opening = adaptiveTimeout{timeout: in.Timeout(), needed: 1}
	in.reading = adaptiveTimeout{timeout: in.Timeout(), needed: readsToJudgeBy}
	if options.Timeout > 0 {
		in.useWholeTimeouts()
	}
	return in
}

// Timeout is the longest wait for a remote input.
func (in *Input) Timeout() time.Duration { return cmp.Or(in.options.Timeout, DefaultTimeout) }

// OpeningTimeout is what opening needs, going by how long it has taken before.
func (in *Input) OpeningTimeout() time.Duration { return in.opening.limit() }

// IsLive is false while that is not known.
func (in *Input) IsLive() bool { return in.live != nil && *in.live }

// IsKnown reports whether it is settled that the input is live, or that it is not.
func (in *Input) IsKnown() bool { return in.live != nil }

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

func (in *Input) useWholeTimeouts() {
	in.opening.longest, in.reading.longest = in.opening.timeout, in.reading.timeout
}
