// Package web fetches inputs and models over HTTP. It retries a busy server, resumes a download that stalls or is cut,
// follows the proxy variables, and sends credentials only to the server that they are for.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Config says how a [Client] treats servers.
type Config struct {
	// Timeout bounds the wait for a response, and for each read of its body.
	Timeout time.Duration
	// TimedOut is the error for a wait that exceeds Timeout. It must match [os.ErrDeadlineExceeded].
	TimedOut error
	// Insecure accepts any certificate.
	Insecure bool
	// OnRetry, if set, is called before each pause between attempts.
	OnRetry func(pause time.Duration)
}

// Client makes requests that share connections, cookies and credentials. It is safe for concurrent use.
type Client struct {
	config Config
	client http.Client

	mu sync.Mutex
	// transports holds a transport for each host, because the certificate check must know which host was dialled.
	transports map[string]*http.Transport
	// accounts is keyed by origin.
	accounts map[string]*account
}

// NewClient returns a client. [Client.Close] must follow.
func NewClient(config Config) *Client {
	c := &Client{config: config, transports: map[string]*http.Transport{}, accounts: map[string]*account{}}
	cookies, _ := cookiejar.New(nil) // never fails
	c.client = http.Client{Transport: roundTripper(c.authenticate), Jar: cookies, CheckRedirect: checkRedirect}
	return c
}

// Close ends the idle connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

var errRedirects = errors.New("the server redirects without end")

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if len(earlier) >= maxRedirects {
		return errRedirects
	}
	// The Referer header would show the next server the tokens in the last URL.
	next.Header.Del("Referer")
	return nil
}

func (c *Client) transportFor(host string) *http.Transport {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transports[host] == nil {
		proxyFor := proxies().ProxyFunc()
		c.transports[host] = &http.Transport{
			Proxy:              func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) },
			TLSClientConfig:    tlsConfig(host, c.config.Insecure),
			DialTLSContext:     c.dialTLS,
			DisableCompression: true,
			IdleConnTimeout:    time.Minute,
		}
	}
	return c.transports[host]
}

// dialTLS makes direct connections, and connections to an HTTPS proxy. The transport's TLSClientConfig would not do for
// a proxy, because it checks the server's name.
func (c *Client) dialTLS(ctx context.Context, _, address string) (net.Conn, error) {
	// The dial needs its own timeout, because the transport lets a dial outlive its request.
	ctx, cancel := context.WithTimeout(ctx, 2*c.config.Timeout)
	defer cancel()
	return DialTLS(ctx, address, c.config.Insecure)
}

// DialTLS connects to HOST:PORT without a proxy. The server's certificate must name the host, which may be an IP
// address.
func DialTLS(ctx context.Context, address string, insecure bool) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	dialer := &tls.Dialer{Config: tlsConfig(host, insecure)}
	return dialer.DialContext(ctx, "tcp", address)
}

// proxies reads the proxy variables. Unlike net/http, it also honours ALL_PROXY.
func proxies() *httpproxy.Config {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	config.HTTPProxy = cmp.Or(config.HTTPProxy, all)
	config.HTTPSProxy = cmp.Or(config.HTTPSProxy, all)
	return config
}

// origin is the scheme, host and port of a URL.
func origin(address *url.URL) string {
	port := address.Port()
	if port == "" && address.Scheme == "https" {
		port = "443"
	}
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(port, "80"))
}
