// Package live plays a camera or a stream: it reconnects, keeps one clock across the connections, and skips to
// keyframes when decoding falls behind.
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
	// With jitter, the longest pause is 1.5 s. That leaves time to open the stream and find a keyframe within 5 s of a
	// camera's return.
	firstPause, maxPause = 200 * time.Millisecond, time.Second
	// maxRefusals is how many refusals of the password in a row end the input. A camera that is starting up may refuse a
	// password that it accepted before.
	maxRefusals = 4
	// One attempt in fullTimeoutPeriod gets the full timeout, in case the camera has become slower.
	fullTimeoutPeriod = 10
	// maxTimeoutsIfUnsure is how many timeouts the player waits for an address that may be a file rather than a camera.
	maxTimeoutsIfUnsure = 6
)

// ErrIsFile is returned when an address that was only guessed to be live opens, and proves to be a file. The [Host] is
// left connected.
var ErrIsFile = errors.New("it is not live")

var (
	errStreamEnded   = errors.New("the stream ended")
	errReplayed      = errors.New("the server sends the same file again")
	errSelectionDone = errors.New("no later frame is wanted")
)

// fault is an error that ends only one connection. Any other error ends the input.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// Host is what a [Player] needs from the reader that runs it.
type Host interface {
	// Connect opens the input, which must answer within the limit.
	Connect(limit time.Duration) (*demux.Demuxer, error)
	// Disconnect closes the input, if it is open.
	Disconnect()
	// OpenDecoder returns a decoder for the current connection.
	OpenDecoder(threads int) (decode.Decoder, error)
	// Emit passes a picture to the consumer, and takes it over. An error ends the playing.
	Emit(*decode.Picture, interop.Stamp) error
	// NoteDamage records damage. It returns an error if the damage is to end the input.
	NoteDamage(what string) error
	// OnFirstPicture is called with each connection's first picture, which it borrows.
	OnFirstPicture(first *decode.Picture)
	// OnRetry is called with each fault that will be retried.
	OnRetry(fault error)
}

// Player decodes, numbers and selects a live input's pictures, across its connections. It emits each picture without
// waiting for the next.
type Player struct {
	Host     Host
	Input    *demux.Input
	Selector *plan.Selector
	// Threads is the thread count that a software decoder gets once a single thread has proved too slow, or 0 for the
	// default.
	Threads int
	NoRetry bool
	// Tap is nil unless the packets are recorded.
	Tap *Tap

	clock   clock
	history history
	// size is the size of the previous picture.
	size image.Point
	// dropped and gap go into the stamp of the next frame that is emitted. skipped counts the pictures that were not
	// decoded, and have not been numbered yet.
	dropped, skipped int
	gap              bool
	// lagged counts the times that the decoder has fallen behind.
	lagged int
	// failure is the error of the latest packet that did not decode. The next picture clears it.
	failure error
}

// retries reports whether the input is opened again after a fault.
func (p *Player) retries(ctx context.Context, err error) bool {
	_, isPermanent := errors.AsType[avio.Permanent](err)
	if isPermanent || errors.Is(err, demux.ErrTooLarge) {
		return false
	}
	return p.Input.Remote != nil && !p.NoRetry && ctx.Err() == nil
}

// WaitsFor reports whether an input that has failed to open is a live source that is worth waiting for.
func (p *Player) WaitsFor(ctx context.Context, err error) bool {
	if !p.retries(ctx, err) || isRefusal(err) || errors.Is(err, demux.ErrNoVideo) {
		return false
	}
	if p.Input.IsLivenessKnown() {
		return p.Input.IsLive()
	}
	return p.Input.Remote.SeemsLive(err)
}

func isRefusal(err error) bool {
	return errors.Is(err, avio.ErrUnauthorized) || errors.Is(err, web.ErrUntrusted)
}

// Play plays one connection after another, until the input ends. It starts with d, the host's open demuxer, or with
// err, the reason that the first connection failed.
func (p *Player) Play(ctx context.Context, d *demux.Demuxer, err error) error {
	pauses := backoff.ExponentialBackOff{
		InitialInterval: firstPause, MaxInterval: maxPause, Multiplier: 2, RandomizationFactor: 0.5,
	}
	pauses.Reset()
	began := time.Now()
	for attempt, refusals := 1, 0; ; attempt++ {
		if err == nil && !p.Input.IsLive() {
			return ErrIsFile
		}
		if err == nil {
			start := time.Now()
			var isOver bool
			isOver, err = p.playConnection(ctx, d)
			if isOver {
				return err
			}
			attempt = 1
			if time.Since(start) > 5*maxPause {
				pauses.Reset()
			}
		}
		p.Host.Disconnect()
		refusals++
		if !errors.Is(err, avio.ErrUnauthorized) && !errors.Is(err, avio.ErrHungUp) {
			refusals = 0
		}
		if err := p.fatalError(ctx, err, refusals, began); err != nil {
			return err
		}
		p.Host.OnRetry(err)
		p.gap = true
		p.clock.hasPTS = false
		if attempt == 1 {
			ffmpeg.ReturnFreedMemory()
		}
		if !Sleep(ctx, pauses.NextBackOff()) {
			return context.Cause(ctx)
		}
		d, err = p.reconnect(attempt)
	}
}

// playConnection plays one connection to its end. If the whole input is over, it returns true and the input's result.
// Otherwise it returns the connection's fault.
func (p *Player) playConnection(ctx context.Context, d *demux.Demuxer) (isOver bool, _ error) {
	err := (&connection{Player: p, demuxer: d}).play(ctx)
	ended, isFault := errors.AsType[fault](err)
	isExpectedEnd := isFault && errors.Is(err, io.EOF) && d.IsFinite
	switch {
	case errors.Is(err, errSelectionDone), errors.Is(err, errReplayed), isExpectedEnd:
		return true, p.finalError()
	case !isFault:
		return true, err
	case errors.Is(err, io.EOF):
		return false, errStreamEnded
	}
	return false, ended.error
}

// fatalError returns the error that ends the input after a fault, or nil if the player should reconnect.
func (p *Player) fatalError(ctx context.Context, err error, refusals int, began time.Time) error {
	if refusals == maxRefusals && errors.Is(err, avio.ErrHungUp) {
		err = fmt.Errorf("%w (%w)", avio.ErrUnauthorized, err)
	}
	if !p.retries(ctx, err) || refusals == maxRefusals || isRefusal(err) && p.clock.count == 0 {
		return cmp.Or(context.Cause(ctx), err)
	}
	in := p.Input
	mayBeFile := !in.IsLivenessKnown() && !in.Remote.NamesStream()
	if mayBeFile && time.Since(began) > maxTimeoutsIfUnsure*in.Timeout() {
		return option.Errorf(option.Live, "%w (if it is a camera, %s waits for it)", err, option.Live)
	}
	return nil
}

func (p *Player) reconnect(attempt int) (*demux.Demuxer, error) {
	limit := p.Input.OpeningTimeout()
	if attempt%fullTimeoutPeriod == 0 {
		limit = p.Input.Timeout()
	}
	d, err := p.Host.Connect(limit)
	if err != nil {
		p.history.played = nil
		return nil, err
	}
	if p.clock.count > 0 && d.IsFinite && d.IsPlaylist() { // a finished playlist would play again from its start
		return nil, errStreamEnded
	}
	return d, nil
}

// finalError returns the error, if any, of an input that has ended by itself.
func (p *Player) finalError() error {
	if p.clock.count == 0 {
		return fmt.Errorf("no picture could be decoded: %w", cmp.Or(p.failure, errors.New("the video stream is empty")))
	}
	return p.Selector.Unmet()
}
