package mqtt

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
	"unicode"
)

// address is a broker's parsed URL.
type address struct {
	// host includes the port.
	host   string
	prefix string
	useTLS bool
	user   *url.Userinfo
}

// CheckURL reports what is wrong with a broker's URL.
func CheckURL(text string) error {
	_, err := parseAddress(text)
	return err
}

// parseAddress never quotes the URL in an error, because the URL may hold a password.
func parseAddress(text string) (address, error) {
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "mqtt" && parsed.Scheme != "mqtts") || parsed.Hostname() == "" {
		return address{}, errors.New(
			"want a broker's URL, such as mqtt://HOST/PREFIX or mqtts://USER:PASSWORD@HOST:PORT/PREFIX")
	}
	prefix := cmp.Or(strings.Trim(parsed.Path, "/"), "vidinfer")
	if prefix != safeTopic(prefix) || prefix[0] == '$' || strings.ContainsAny(text, "#?") {
		return address{}, errors.New(
			"a broker's prefix cannot hold +, # or ?, or start with $; in a password write those as %2B, %23 and %3F")
	}
	useTLS := parsed.Scheme == "mqtts"
	defaultPort := "1883"
	if useTLS {
		defaultPort = "8883"
	}
	host := net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort))
	return address{host: host, prefix: prefix, useTLS: useTLS, user: parsed.User}, nil
}

// safeTopic shortens a name, and replaces the characters that an MQTT topic cannot hold.
func safeTopic(name string) string {
	const maxBytes = 4096
	return strings.Map(func(r rune) rune {
		isWildcard := r == '+' || r == '#'
		if isWildcard || unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			return '_'
		}
		return r
	}, name[:min(len(name), maxBytes)])
}
