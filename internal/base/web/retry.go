package web

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// maxFailures failures in a row end a download, after about 8 s of pauses. A timeout counts as two failures, because
	// it has already cost a wait.
	maxFailures = 6
	// A server that asks for a wait longer than maxRetryAfter is taken to have refused.
	maxRetryAfter = 2 * time.Minute
)

// firstPause is the pause after the first failure. The pause doubles after each further failure.
var firstPause = 250 * time.Millisecond

var busyStatuses = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// Retrier decides whether a download is attempted again, and waits between the attempts.
type Retrier struct {
	client *Client
	// reached is set once the server has answered. Until then, silence or a refused connection suggests a wrong address,
	// and is not retried.
	reached  bool
	failures int
	pauses   backoff.ExponentialBackOff
}

// NewRetrier returns a retrier for one download. Set reached if the server is known to exist.
func (c *Client) NewRetrier(reached bool) *Retrier {
	r := &Retrier{client: c, reached: reached}
	r.pauses = backoff.ExponentialBackOff{
		InitialInterval: firstPause, MaxInterval: 16 * firstPause, Multiplier: 2, RandomizationFactor: 0.25,
	}
	r.pauses.Reset()
	return r
}

// Progressed records that new bytes have arrived, which resets the count of failures and the pause.
func (r *Retrier) Progressed() {
	r.reached = true
	r.failures = 0
	r.pauses.Reset()
}

// Wait reports whether another attempt should follow a failure. If so, it first waits until the attempt is due.
func (r *Retrier) Wait(ctx context.Context, failure error) bool {
	if Status(failure) != 0 {
		r.reached = true
	}
	if !r.isTransient(failure) || ctx.Err() != nil {
		return false
	}
	r.failures++
	if errors.Is(failure, os.ErrDeadlineExceeded) {
		r.failures++
	}
	pause := r.pauses.NextBackOff()
	if refusal, ok := errors.AsType[*StatusError](failure); ok {
		pause = max(pause, refusal.RetryAfter)
	}
	if r.failures >= maxFailures || pause > maxRetryAfter {
		return false
	}
	if onRetry := r.client.config.OnRetry; onRetry != nil {
		onRetry(pause)
	}
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// isTransient reports whether a failure is of a kind that goes away by itself.
func (r *Retrier) isTransient(failure error) bool {
	if status := Status(failure); status != 0 {
		return slices.Contains(busyStatuses, status)
	}
	for _, hangUp := range []error{ErrCutShort, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET} {
		if errors.Is(failure, hangUp) {
			return true
		}
	}
	return r.reached && IsUnreachable(failure)
}

// IsUnreachable reports whether an error means that the server gave no response at all.
func IsUnreachable(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF)
}
