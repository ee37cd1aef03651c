package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// patience is the longest that a server may be silent.
var patience = 60 * time.Second

var errSilent = errors.New("the server has stopped answering")

// response has a body that fails when it stalls.
type response struct {
	*http.Response
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

func (r *response) Read(p []byte) (int, error) {
	n, err := r.Body.Read(p)
	if r.watchdog.Reset(patience); err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errBroken, cmp.Or(context.Cause(r.ctx), err))
	}
	return n, err
}

func (r *response) close() {
	r.watchdog.Stop()
	r.cancel(nil)
	if r.Response != nil {
		_ = r.Body.Close()
	}
}

// get returns only a success, or the refusal of a range. net/http keeps the token from other hosts in a redirect.
func (r *Repo) get(address string, header http.Header) (*response, error) {
	got := new(response)
	got.ctx, got.cancel = context.WithCancelCause(r.ctx)
	got.watchdog = time.AfterFunc(patience, func() { got.cancel(errSilent) })
	request, err := http.NewRequestWithContext(got.ctx, http.MethodGet, r.endpoint+(&url.URL{Path: address}).EscapedPath(), nil)
	if err == nil {
		if token := os.Getenv("HF_TOKEN"); token != "" {
			header.Set("Authorization", "Bearer "+token)
		}
		header.Set("Accept-Encoding", "identity")
		request.Header, request.Close = header, true
		got.Response, err = http.DefaultClient.Do(request)
	}
	switch {
	case err != nil:
		err = cmp.Or(context.Cause(got.ctx), err)
	case got.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("on the hub, %w", fs.ErrNotExist)
	case got.StatusCode == http.StatusUnauthorized || got.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("the hub says %s: check the name, and for a private or gated model set HF_TOKEN", got.Status)
	case got.StatusCode/100 != 2 && got.StatusCode != http.StatusRequestedRangeNotSatisfiable:
		err = fmt.Errorf("the hub says %s", got.Status)
	case strings.HasPrefix(got.Header.Get("Content-Type"), "text/html") && got.StatusCode == http.StatusOK:
		err = errors.New("the answer is a web page, such as a proxy's login")
	default:
		return got, nil
	}
	got.close()
	return nil, err
}
