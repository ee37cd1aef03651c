// Package live plays a camera or a stream: it reconnects, keeps one clock across the connections, and skips to keyframes
// when decoding falls behind.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/vidinfer/vidinfer/internal/base/web"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

const (
	// With its jitter the longest pause is 1.5 s, which leaves time to open and find a keyframe within 5 s of a return.
	firstPause, longestPause = 200 * time.Millisecond, time.Second
	// A camera that is starting up may refuse a password that it took before.
	maxRefusals = 4
	// Every so many attempts get the whole timeout, in case the camera has become slower.
	patientAttempt = 10
	// An address that may as well be a file's is waited for for so many timeouts.
	timeoutsForAGuess = 6
)

// ErrIsFile is returned when an address that was only guessed to be live has opened, and is a file. Its host is connected.
var ErrIsFile = errors.New("it is not live")

var (
	errStreamEnded   = errors.New("the stream ended")
	errReplayed      = errors.New("the server sends the same file again")
	errSelectionDone = errors.New("no later frame is wanted")
)

// fault is the end of one connection. Any other error ends the input.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// Host is what a player needs of its reader.
type Host interface {
	// Connect opens the input, which has until the limit to answer. Disconnect closes it, if it is open.
	Connect(limit time.Duration) (*demux.Demuxer, error)
	Disconnect()
	// OpenDecoder returns one for the present connection.
	OpenDecoder(threads int) (decode.Decoder, error)
	// Give owns the picture. An error ends the playing.
	Give(*decode.Picture, interop.Stamp) error
	// NoteDamage returns an error if damage is to end the input.
	NoteDamage(what string) error
	// Flowing is shown each connection's first picture, and Retrying hears each fault that will be retried.
	Flowing(first *decode.Picture)
	Retrying(fault error)
}

// Player decodes, numbers and selects a live input's pictures, across its connections. No picture waits for the next.
type Player struct {
	Host     Host
	Input    *demux.Input
	Selector *plan.Selector
	// Threads is what a software decoder gets once one thread has proved too slow, or 0 for the default.
	Threads int
	NoRetry bool

	clock   clock
	history history
	// size is the last picture's.
	size image.Point
	// dropped and gap are for the next frame that is given. skipped counts pictures that have yet to be numbered.
	dropped, skipped int
	gap              bool
	// lagged counts the times that the decoder has fallen behind.
	lagged int
	// failure is why the last packet did not decode, if it did not.
	failure error
}

// retries reports whether the input is opened again after a fault.
func (p *Player) retries(ctx context.Context, err error) bool {
	_, isPermanent := errors.AsType[avio.Permanent](err)
	return p.Input.Remote != nil && !p.NoRetry && !isPermanent && !errors.Is(err, demux.ErrTooLarge) && ctx.Err() == nil
}

// WaitsFor reports whether an input that has failed to open is a camera that may yet come.
func (p *Player) WaitsFor(ctx context.Context, err error) bool {
	if !p.retries(ctx, err) || isRefusal(err) || errors.Is(err, demux.ErrNoVideo) {
		return false
	}
	if p.Input.IsKnown() {
		return p.Input.IsLive()
	}
	return p.Input.Remote.SeemsLive(err)
}

func isRefusal(err error) bool {
	return errors.Is(err, avio.ErrUnauthorized) || errors.Is(err, web.ErrUntrusted)
}

// Play goes through one connection after another. It starts with the host's demuxer, or with why that did not open.
func (p *Player) Play(ctx context.Context, d *demux.Demuxer, err error) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.5}
	pauses.Reset()
	began := time.Now()
	for attempt, refusals := 1, 0; ; attempt++ {
		if err == nil && !p.Input.IsLive() {
			return ErrIsFile
		}
		if err == nil {
			start := time.Now()
			var isOver bool
			if isOver, err = p.playConnection(ctx, d); isOver {
				return err
			}
			if attempt = 1; time.Since(start) > 5*longestPause {
				pauses.Reset()
			}
		}
		p.Host.Disconnect()
		refusals++
		if !errors.Is(err, avio.ErrUnauthorized) && !errors.Is(err, avio.ErrHungUp) {
			refusals = 0
		}
		if err := p.givesUp(ctx, err, refusals, began); err != nil {
			return err
		}
		p.Host.Retrying(err)
		p.gap, p.clock.hasPTS = true, false
		if attempt == 1 {
			ffmpeg.ReturnFreedMemory()
		}
		if !Sleep(ctx, pauses.NextBackOff()) {
			return context.Cause(ctx)
		}
		d, err = p.reconnect(attempt)
	}
}

// playConnection returns the input's own error if that is over, and otherwise the connection's fault.
func (p *Player) playConnection(ctx context.Context, d *demux.Demuxer) (isOver bool, _ error) {
	err := (&connection{Player: p, demuxer: d}).play(ctx)
	ended, isFault := errors.AsType[fault](err)
	switch {
	case errors.Is(err, errSelectionDone), errors.Is(err, errReplayed), isFault && errors.Is(err, io.EOF) && d.IsFinite:
		return true, p.verdict()
	case !isFault:
		return true, err
	case errors.Is(err, io.EOF):
		return false, errStreamEnded
	}
	return false, ended.error
}

// givesUp returns the input's error, if a fault is to be its last.
func (p *Player) givesUp(ctx context.Context, err error, refusals int, began time.Time) error {
	if refusals == maxRefusals && errors.Is(err, avio.ErrHungUp) {
		err = fmt.Errorf("%w (%w)", avio.ErrUnauthorized, err)
	}
	if !p.retries(ctx, err) || refusals == maxRefusals || isRefusal(err) && p.clock.count == 0 {
		return cmp.Or(context.Cause(ctx), err)
	}
	if in := p.Input; !in.IsKnown() && !in.Remote.NamesStream() && time.Since(began) > timeoutsForAGuess*in.Timeout() {
		return option.Errorf(option.Live, "%w (if it is a camera, %s waits for it)", err, option.Live)
	}
	return nil
}

func (p *Player) reconnect(attempt int) (*demux.Demuxer, error) {
	limit := p.Input.OpeningTimeout()
	if attempt%patientAttempt == 0 {
		limit = p.Input.Timeout()
	}
	d, err := p.Host.Connect(limit)
	if err != nil {
		p.history.played = nil
		return nil, err
	}
	if p.clock.count > 0 && d.IsFinite && d.IsPlaylist() { // it would start over
		return nil, errStreamEnded
	}
	return d, nil
}

// verdict says what is wrong with an input that has ended by itself.
func (p *Player) verdict() error {
	if p.clock.count == 0 {
		return fmt.Errorf("no picture could be decoded: %w", cmp.Or(p.failure, errors.New("the video stream is empty")))
	}
	return p.Selector.Unmet()
}
