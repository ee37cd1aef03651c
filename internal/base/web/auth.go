package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/icholy/digest"
)

// account holds the credentials for one origin. Client.mu guards it.
type account struct {
	token          string
	user, password string
	// basic and challenge record which scheme the server has asked for. The password is sent only by such a scheme,
	// because Basic reveals a password that Digest would protect.
	basic     bool
	challenge *digest.Challenge
	// uses is Digest's nonce count.
	uses int
}

// SetToken makes the client send a bearer token to the origin of a URL, and to no other origin.
func (c *Client) SetToken(address *url.URL, token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accounts[origin(address)] = &account{token: token}
}

// ParseURL is like [url.Parse], but accepts a password that is not escaped, as cameras' manuals print it.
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

// takePassword moves the user and password from a URL to the account of its origin. The credentials also apply to the
// same host over HTTPS, because servers often redirect there.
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
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	canAnswer := c.acceptChallenge(request.URL, response.Header)
	if !canAnswer {
		return response, nil
	}
	_ = response.Body.Close() // only its headers matter
	return transport.RoundTrip(c.signed(request))
}

// acceptChallenge records the schemes that a server offers, and reports whether the client can answer any of them.
func (c *Client) acceptChallenge(address *url.URL, header http.Header) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.accounts[origin(address)]
	if a == nil || a.token != "" {
		return false
	}
	a.challenge, _ = digest.FindChallenge(header) // nil if the server offers no Digest that we can answer
	a.uses = 0
	a.basic = slices.ContainsFunc(header.Values("WWW-Authenticate"), func(offer string) bool {
		return strings.HasPrefix(strings.ToLower(offer), "basic")
	})
	return a.challenge != nil || a.basic
}

// signed returns a copy of a request, with the credentials of its origin.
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
		options := digest.Options{
			Method: request.Method, URI: request.URL.RequestURI(), Count: a.uses, Username: a.user, Password: a.password,
		}
		// After an error the request goes without credentials, and the caller sees the server's refusal.
		if answer, err := digest.Digest(a.challenge, options); err == nil {
			request.Header.Set("Authorization", answer.String())
		}
	case a.basic:
		request.SetBasicAuth(a.user, a.password)
	}
	return request
}
