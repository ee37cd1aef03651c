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
	// maxFailures in a row take about 8 s of pauses. A timeout counts double, since it has already cost a wait.
	maxFailures = 6
	// A server that asks for more than maxRetryAfter is taken to have refused.
	maxRetryAfter = 2 * time.Minute
)

// firstPause doubles after each failure.
var firstPause = 250 * time.Millisecond

var busyStatuses = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// Retrier decides whether the attempts at one download go on, and waits between them.
type Retrier struct {
	client *Client
	// reached is set once the server has answered. Before that, silence or a refused connection means a wrong address.
	reached  bool
	failures int
	pauses   backoff.ExponentialBackOff
}

// NewRetrier starts counting. Set reached if the server is known to exist.
func (c *Client) NewRetrier(reached bool) *Retrier {
	r := &Retrier{client: c, reached: reached}
	r.pauses = backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: 16 * firstPause, Multiplier: 2, RandomizationFactor: 0.25}
	r.pauses.Reset()
	return r
}

// Progressed says that new bytes have come, which forgives the failures so far.
func (r *Retrier) Progressed() {
	r.reached = true
	r.failures = 0
	r.pauses.Reset()
}

// Wait reports whether another attempt should follow a failure, once it is time for that.
func (r *Retrier) Wait(ctx context.Context, failure error) bool {
	if !r.mayPass(failure) || ctx.Err() != nil {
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

// mayPass reports whether a failure is of a kind that goes away by itself.
func (r *Retrier) mayPass(failure error) bool {
	if status := Status(failure); status != 0 {
		r.reached = true
		return slices.Contains(busyStatuses, status)
	}
	for _, hangUp := range []error{ErrCutShort, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET} {
		if errors.Is(failure, hangUp) {
			return true
		}
	}
	return r.reached && IsUnreachable(failure)
}

// IsUnreachable reports whether an error is a failure to get any answer.
func IsUnreachable(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.EOF)
}
