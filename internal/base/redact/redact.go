// Package redact takes passwords and tokens out of URLs.
package redact

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const mask = "***"

var (
	// A password may hold an @ that was not escaped. One that holds a slash makes the URL invalid.
	inUserInfo     = regexp.MustCompile(`(://[^:/\s]*):[^/\s]*@`)
	inWholeAddress = regexp.MustCompile(`(?s)^([^/]*//[^:/]*):.*@`)
	// A password of digits and then a slash passes for a port and a path.
	passesForPort = regexp.MustCompile(`(?i)^(?:rt[sm]ps?://[^:/@.]+:\d*[/?#].*@|https?://[^:/@.]+:\d*[/?#].*@\d+(?:\.\d+){3})`)
	// These find a password in a URL that is escaped inside another, and a token that stands for the user's name.
	inEscapedUserInfo = regexp.MustCompile(`(?i)(%3A%2F%2F(?:[^%&\s]|%40)*)%3A[^&\s/]*%40`)
	asUser            = regexp.MustCompile(`(://)[\w-]{24,}@`)
	// expiry matches the parameters that say when a signed link holds.
	expiry   = regexp.MustCompile(`(?i)([?&](?:x-(?:amz|goog|oss)-(?:date|expires)|expires?|exp|sk?[et]))=[^&]*`)
	webToken = regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`)

	// parameter also matches in the path, where some cameras take theirs, and in a URL that is escaped inside another.
	parameter = regexp.MustCompile(`(?i)([?&/;=#]|%3F|%26)([\w.\[\]-]+)(?:=|%3D)`)
	// A quote that ends a word is the message's.
	value    = regexp.MustCompile(`(?i)^(?:((?:[^&\s']|'+[^&\s':,.)])*?)_channel=|((?:[^&\s']|'+[^&\s':,.)])*))`)
	word     = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	fileName = regexp.MustCompile(`\.[a-zA-Z]\w{1,3}$`)
)

// The kinds of secret, by a word in the parameter's name.
var (
	passwordWord = regexp.MustCompile(`^(pass|pw|pin|loginpas|passcode)$|(password|passwd|passphrase|pwd)$`)
	tokenWord    = regexp.MustCompile(`^(o?auth|authori[sz]ation|sig|sign|hmac|bearer|hdnts|hdnea|hdntl|otp)$|` +
		`(token|secret|signature|credentials?|jwt|(api|access|auth|app|private|stream|session)(key|keyid)|sessionid)s?$`)
	// A queryWord counts only in a query. In a path, it more likely names a folder of a partitioned dataset.
	queryWord = regexp.MustCompile(`^(key|session|ticket|policy|cookie)$`)
)

// IsMisread reports whether a valid URL would have part of its password taken for the port.
func IsMisread(address string) bool { return passesForPort.MatchString(address) }

// URL leaves the user's name, and puts stars for a parameter that is a password, a token, a key or a signature.
func URL(address string) string {
	if _, err := url.Parse(address); err != nil || IsMisread(address) {
		address = inWholeAddress.ReplaceAllString(address, "$1@")
	}
	return Text(address)
}

// Text does so for the valid URLs in a message.
func Text(message string) string {
	message = inUserInfo.ReplaceAllString(message, "$1@")
	message = inEscapedUserInfo.ReplaceAllString(message, "${1}%40")
	masked, _ := maskSecrets(asUser.ReplaceAllString(message, "${1}"+mask+"@"))
	return masked
}

// Timeless leaves out of a masked URL the times between which its signature holds, since they change with each signing.
func Timeless(masked string) string {
	if !strings.Contains(masked, mask) {
		return masked
	}
	return expiry.ReplaceAllString(masked, "$1")
}

// Fingerprint is a short checksum of the tokens that [URL] masks, or "" without any. It tells apart URLs that differ in
// nothing else. Passwords are left out, since they could be guessed from it.
func Fingerprint(address string) string {
	_, tokens := maskSecrets(address)
	if tokens == nil {
		return ""
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(tokens, "&"))))
}

func maskSecrets(text string) (masked string, tokens []string) {
	var done strings.Builder
	for {
		found := parameter.FindStringSubmatchIndex(text)
		if found == nil {
			break
		}
		before, name, rest := text[found[2]:found[3]], text[found[4]:found[5]], text[found[1]:]
		parts := value.FindStringSubmatch(rest)
		secret := parts[1] + parts[2]
		isPassword := hasWord(name, passwordWord)
		isToken := hasWord(name, tokenWord) || before != "/" && hasWord(name, queryWord) && !fileName.MatchString(secret)
		if !isPassword && !isToken {
			// The next name may follow this one's equals sign, as in user=ann_password=secret.
			done.WriteString(text[:found[5]])
			text = text[found[5]:]
			continue
		}
		if !isPassword {
			tokens = append(tokens, secret)
		}
		done.WriteString(text[:found[1]] + mask)
		text = rest[len(secret):]
	}
	masked = done.String() + text
	return webToken.ReplaceAllString(masked, mask), append(tokens, webToken.FindAllString(masked, -1)...)
}

func hasWord(name string, kind *regexp.Regexp) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool { return kind.MatchString(strings.ToLower(w)) })
}
