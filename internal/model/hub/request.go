package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// timeout is the longest time that a server may be silent.
var timeout = 30 * time.Second

var (
	errSilent  = fmt.Errorf("the server has stopped answering: %w", os.ErrDeadlineExceeded)
	errWebPage = errors.New("the answer is a web page, such as a proxy's login")
)

// client sends the user's token only to the endpoint, and not to the storage servers that the endpoint redirects to.
type client struct {
	web             *web.Client
	endpoint, token string
}

func newClient() (*client, error) {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	address, err := web.ParseURL(endpoint)
	if err != nil || address.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not a valid URL")
	}
	token := findToken()
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the hub's token has a control character in it: set HF_TOKEN, or run hf auth login")
	}
	c := &client{web: web.NewClient(web.Config{Timeout: timeout, TimedOut: errSilent}), endpoint: endpoint, token: token}
	if token != "" {
		c.web.SetToken(address, token)
	}
	return c, nil
}

// get makes one request for an escaped path, with no retry. Any answer but a success becomes an error.
func (c *client) get(ctx context.Context, path string, header http.Header) (*http.Response, error) {
	response, err := c.web.Get(ctx, c.endpoint+path, header)
	status := web.Status(err)
	isRefused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("on the hub, %w", fs.ErrNotExist)
	case isRefused && c.token == "":
		return nil, fmt.Errorf("%w: check the name, and for a private or gated model set HF_TOKEN or run hf auth login",
			err)
	case isRefused:
		return nil, fmt.Errorf("%w: check the name, and that the token from HF_TOKEN or hf auth login has not expired "+
			"and may read this model", err)
	case status == 0 && err != nil:
		return nil, c.withoutToken(err)
	case err != nil:
		return nil, err
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		_ = response.Body.Close() // the page is of no use
		return nil, errWebPage
	}
	return response, nil
}

// withoutToken hides the token in an error that quotes a malformed answer, in which a server may have repeated it.
func (c *client) withoutToken(err error) error {
	if c.token == "" || !strings.Contains(err.Error(), c.token) {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), c.token, "***"))
}
