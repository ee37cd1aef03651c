package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// StatusError is a response whose status is not a success.
type StatusError struct {
	Code int
	// RetryAfter is how long the server has asked us to wait, or 0.
	RetryAfter time.Duration
}

func (s *StatusError) Error() string {
	text := fmt.Sprintf("the server returned %d %s", s.Code, http.StatusText(s.Code))
	if s.RetryAfter > maxRetryAfter {
		text += fmt.Sprintf(", and asks for a wait of %v", s.RetryAfter.Round(time.Second))
	}
	return text
}

// Status returns the HTTP status of the [StatusError] in an error, or 0.
func Status(err error) int {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return refusal.Code
	}
	return 0
}

// Get makes one attempt, and returns a response only if its status is a success. A read of the body fails once it has
// waited for the timeout. Errors do not quote the URL, which may contain a secret.
func (c *Client) Get(ctx context.Context, address string, header http.Header) (*http.Response, error) {
	parsed, err := ParseURL(address)
	if err != nil {
		return nil, errors.New("not a valid URL")
	}
	c.takePassword(parsed)
	body := &watchedBody{timeout: c.config.Timeout}
	body.ctx, body.cancel = context.WithCancelCause(ctx)
	body.watchdog = time.AfterFunc(body.timeout, func() { body.cancel(c.config.TimedOut) })
	defer body.watchdog.Stop()

	request := (&http.Request{Method: http.MethodGet, URL: parsed, Header: http.Header{}}).WithContext(body.ctx)
	request.Header.Set("User-Agent", "vidinfer")
	request.Header.Set("Accept", "*/*")
	request.Header.Set("Accept-Encoding", "identity")
	maps.Copy(request.Header, header)
	response, err := c.client.Do(request)
	if err != nil {
		defer body.cancel(nil)
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return nil, cmp.Or(context.Cause(body.ctx), err)
	}
	body.ReadCloser = response.Body
	response.Body = body
	if response.StatusCode/100 != 2 {
		_ = body.Close() // the status says what is wrong
		return nil, &StatusError{Code: response.StatusCode, RetryAfter: retryAfter(response.Header)}
	}
	return response, nil
}

// retryAfter reads seconds or a date, as RFC 9110, section 10.2.3, allows.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return time.Until(date)
	}
	return 0
}

// ErrCutShort is returned for a body that breaks off.
var ErrCutShort = errors.New("the download was cut short")

// watchedBody fails a read that takes longer than the timeout. The timer runs only during reads, so a consumer that
// pauses is not mistaken for a stalled server.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	timeout  time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.timeout)
	defer b.watchdog.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrCutShort, cmp.Or(context.Cause(b.ctx), err))
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
