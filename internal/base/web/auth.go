package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/icholy/digest"
)

// account is the credentials for one origin. The client's lock guards it.
type account struct {
	token          string
	user, password string
	// A password is sent only in the way that the server has asked for, so that Digest never gives it away as Basic would.
	basic     bool
	challenge *digest.Challenge
	uses      int
}

// SetToken has a bearer token sent to the scheme, host and port of a URL, and to no other.
func (c *Client) SetToken(address *url.URL, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accounts[origin(address)] = &account{token: token}
}

// ParseURL is [url.Parse] for URLs as cameras' manuals print them, with a password that is not escaped.
func ParseURL(text string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	at := strings.LastIndex(authority, "@")
	address, err := url.Parse(scheme + "://" + strings.ReplaceAll(rest[at+1:], " ", "%20"))
	if err == nil && at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		address.User = url.UserPassword(unescaped(user), unescaped(password))
	}
	return address, err
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// takePassword moves a URL's user and password to the account of its origin. They also hold for the same host over
// HTTPS, to which servers often redirect.
func (c *Client) takePassword(address *url.URL) {
	if address.User == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	user := address.User.Username()
	password, _ := address.User.Password()
	address.User = nil
	for _, key := range []string{origin(address), origin(&url.URL{Scheme: "https", Host: address.Host})} {
		if known := c.accounts[key]; known == nil || known.user != user || known.password != password {
			c.accounts[key] = &account{user: user, password: password}
		}
	}
}

// authenticate makes one request, or two if the server first asks for a password.
func (c *Client) authenticate(request *http.Request) (*http.Response, error) {
	transport := c.transportFor(request.URL.Hostname())
	response, err := transport.RoundTrip(c.signed(request))
	if err != nil || response.StatusCode != http.StatusUnauthorized || !c.acceptChallenge(request.URL, response.Header) {
		return response, err
	}
	_ = response.Body.Close() // only its headers matter
	return transport.RoundTrip(c.signed(request))
}

func (c *Client) acceptChallenge(address *url.URL, header http.Header) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[origin(address)]
	if a == nil || a.token != "" {
		return false
	}
	a.challenge, _ = digest.FindChallenge(header) // it is nil if there is none that we can answer
	a.uses = 0
	a.basic = slices.ContainsFunc(header.Values("WWW-Authenticate"), func(offer string) bool {
		return strings.HasPrefix(strings.ToLower(offer), "basic")
	})
	return a.challenge != nil || a.basic
}

func (c *Client) signed(request *http.Request) *http.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[origin(request.URL)]
	request = request.Clone(request.Context())
	switch {
	case a == nil:
	case a.token != "":
		request.Header.Set("Authorization", "Bearer "+a.token)
	case a.challenge != nil:
		a.uses++
		options := digest.Options{Method: request.Method, URI: request.URL.RequestURI(), Count: a.uses, Username: a.user, Password: a.password}
		if answer, err := digest.Digest(a.challenge, options); err == nil { // otherwise the server's refusal is reported
			request.Header.Set("Authorization", answer.String())
		}
	case a.basic:
		request.SetBasicAuth(a.user, a.password)
	}
	return request
}
