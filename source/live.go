package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/web"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

const (
	// With its jitter the longest pause is 1.5 s, which leaves time to open and find a keyframe within 5 s of a return.
	firstPause, longestPause = 200 * time.Millisecond, time.Second
	// A camera that is starting up may refuse a password that it took before.
	mostRefusals = 4
	// Every so many attempts get the whole timeout, in case the camera has become slower.
	patientAttempt = 10
	// An address that may as well be a file's is waited for for so many timeouts.
	timeoutsForAGuess = 6
)

var (
	errStreamEnded = errors.New("the stream ended")
	errReplayed    = errors.New("the server sends the same file again")
)

// fault is the end of one connection. Any other error ends the input.
type fault struct{ error }

func (f fault) Unwrap() error { return f.error }

// retries reports whether a live input is opened again after a fault.
func (r *Reader) retries(err error) bool {
	_, isPermanent := errors.AsType[avio.Permanent](err)
	return r.location.Remote != nil && !r.config.NoRetry && !isPermanent && !errors.Is(err, ErrTooLarge) && r.ctx.Err() == nil
}

// waitsFor reports whether an input that has failed to open is a camera that may yet come.
func (r *Reader) waitsFor(err error) bool {
	if !r.retries(err) || errors.Is(err, ErrUnauthorized) || errors.Is(err, web.ErrUntrusted) || errors.Is(err, ErrNoVideo) {
		return false
	}
	if r.location.live != nil {
		return *r.location.live
	}
	return seemsLive(r.location.Remote, err)
}

// runLive plays one connection after another.
func (r *Reader) runLive(yield func(*interop.Frame, error) bool) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.5}
	pauses.Reset()
	p := &livePass{reader: r, selector: newSelector(r.config.Selection, feedSlack), yield: yield}
	began := time.Now()
	for attempt, refusals, err := 1, 0, r.firstFault; ; attempt++ {
		if err == nil && !r.live {
			return r.runDecoder(yield)
		}
		if err == nil {
			start := time.Now()
			if err = p.play(); time.Since(start) > 5*longestPause {
				pauses.Reset()
			}
			ended, isFault := errors.AsType[fault](err)
			switch {
			case errors.Is(err, errSelectionDone) || errors.Is(err, errReplayed) || isFault && errors.Is(err, io.EOF) && r.demuxer.finite:
				return p.verdict()
			case !isFault:
				return err
			}
			if err, attempt = ended.error, 1; errors.Is(err, io.EOF) {
				err = errStreamEnded
			}
		}
		r.disconnect()
		refused := errors.Is(err, ErrUnauthorized)
		if refusals++; !refused && !errors.Is(err, avio.ErrHungUp) {
			refusals = 0
		} else if !refused && refusals == mostRefusals {
			err = fmt.Errorf("%w (%w)", ErrUnauthorized, err)
		}
		if !r.retries(err) || refusals == mostRefusals || (refused || errors.Is(err, web.ErrUntrusted)) && p.clock.count == 0 {
			return cmp.Or(context.Cause(r.ctx), err)
		}
		if l := r.location; l.live == nil && !namesStream(l.Remote) && time.Since(began) > timeoutsForAGuess*r.config.timeout() {
			return fmt.Errorf("%w (if it is a camera, --live waits for it)", err)
		}
		r.tell(err)
		p.interrupt()
		if attempt == 1 {
			ffmpeg.ReturnFreedMemory()
		}
		if !sleep(r.ctx, pauses.NextBackOff()) {
			return context.Cause(r.ctx)
		}
		limit := r.location.opening.limit()
		if attempt%patientAttempt == 0 {
			limit = r.config.timeout()
		}
		if err = r.reconnect(limit, p.clock.count > 0); err == nil {
			if err := r.chooseDecoder(); err != nil {
				return err
			}
		}
	}
}

func (r *Reader) reconnect(limit time.Duration, hasPlayed bool) error {
	// It may have gone silent only by becoming slower.
	r.location.reading.needed = readsToJudgeBy
	if err := r.connect(limit); err != nil {
		r.location.played = nil
		return err
	}
	if r.live = *r.location.live; hasPlayed && r.demuxer.finite && r.demuxer.isPlaylist() { // it would start over
		return errStreamEnded
	}
	return nil
}

func (r *Reader) tell(fault error) {
	if r.OnChange != nil {
		r.OnChange(fault)
	}
}
