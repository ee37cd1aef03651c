// Package redact takes passwords out of URLs.
package redact

import (
	"net/url"
	"regexp"
)

var (
	// A password may hold an @ that was not escaped. One that holds a slash makes the URL invalid.
	inUserInfo     = regexp.MustCompile(`(://[^:/\s]*):[^/\s]*@`)
	inWholeAddress = regexp.MustCompile(`(?s)^([^/]*//[^:/]*):.*@`)
	// A password of digits and then a slash passes for a port and a path.
	passesForPort = regexp.MustCompile(`(?i)^(?:rt[sm]ps?://[^:/@.]+:\d*[/?#].*@|https?://[^:/@.]+:\d*[/?#].*@\d+(?:\.\d+){3})`)
	// Some cameras take their parameters in the path. A quote that ends a word is the message's.
	inParameter = regexp.MustCompile(`(?i)([?&/;_-](?:pass(?:word|wd|phrase)?|loginpas|pwd|secret|token|auth|api_?key|sig|signature)=)` +
		`(?:(?:[^&\s']|'+[^&\s':,.)])*?(_channel=)|(?:[^&\s']|'+[^&\s':,.)])*)`)
)

// IsMisread reports whether a valid URL would have part of its password taken for the port.
func IsMisread(address string) bool { return passesForPort.MatchString(address) }

// URL leaves the user's name, and puts stars for a parameter such as password or token.
func URL(address string) string {
	if _, err := url.Parse(address); err != nil || IsMisread(address) {
		address = inWholeAddress.ReplaceAllString(address, "$1@")
	}
	return Text(address)
}

// Text does so for the valid URLs in a message.
func Text(message string) string {
	return inParameter.ReplaceAllString(inUserInfo.ReplaceAllString(message, "$1@"), "$1***$2")
}
