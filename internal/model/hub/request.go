package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// timeout is the longest time that a server may be silent.
var timeout = 30 * time.Second

var errSilent = fmt.Errorf("the server has stopped answering: %w", os.ErrDeadlineExceeded)

// newClient returns a client that sends the user's token only to the endpoint, and not to the storage servers that
// the endpoint redirects to.
func newClient(endpoint string) (*web.Client, error) {
	address, err := web.ParseURL(endpoint)
	if err != nil {
		return nil, errors.New("HF_ENDPOINT is not a valid URL")
	}
	client := web.NewClient(web.Config{Timeout: timeout, TimedOut: errSilent})
	if token := token(); token != "" {
		client.SetToken(address, token)
	}
	return client, nil
}

// token returns HF_TOKEN, or else the token that the hub's own tools have saved.
func token() string {
	if token := strings.TrimSpace(os.Getenv("HF_TOKEN")); token != "" {
		return token
	}
	cache, _ := os.UserCacheDir()
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	saved, _ := os.ReadFile(filepath.Join(home, "token")) // most users have no token
	return strings.TrimSpace(string(saved))
}

// get makes one request, with no retry. Any answer but a success becomes an error.
func (r *Repo) get(address string, header http.Header) (*http.Response, error) {
	response, err := r.client.Get(r.ctx, r.endpoint+(&url.URL{Path: address}).EscapedPath(), header)
	status := web.Status(err)
	switch {
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("on the hub, %w", fs.ErrNotExist)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("%w: check the name, and for a private or gated model set HF_TOKEN", err)
	case err != nil:
		return nil, err
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") && response.StatusCode == http.StatusOK:
		_ = response.Body.Close() // the page is of no use
		return nil, errors.New("the answer is a web page, such as a proxy's login")
	}
	return response, nil
}
