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
	// Some cameras take their parameters in the path.
	inParameter = regexp.MustCompile(`(?i)([?&/;_](?:pass(?:word|wd|phrase)?|pwd|secret|token)=)[^&\s']*`)
)

// URL leaves the user's name, and puts stars for a parameter such as password or token.
func URL(address string) string {
	if _, err := url.Parse(address); err != nil {
		address = inWholeAddress.ReplaceAllString(address, "$1@")
	}
	return Text(address)
}

// Text does so for the valid URLs in a message.
func Text(message string) string {
	return inParameter.ReplaceAllString(inUserInfo.ReplaceAllString(message, "$1@"), "$1***")
}
