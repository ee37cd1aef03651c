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
	// inUserInfo matches the password of a valid URL. The password may contain an @ that was not escaped.
	inUserInfo = regexp.MustCompile(`(://[^:/\s]*):[^/\s]*@`)
	// inWholeAddress matches everything up to the last @. A password that contains a slash makes the URL invalid, and
	// inUserInfo would miss it.
	inWholeAddress = regexp.MustCompile(`(?s)^([^/]*//[^:/]*):.*@`)
	// passesForPort matches a password that starts with digits and a slash, which parses as a port and a path.
	passesForPort = regexp.MustCompile(`(?i)^(?:rt[sm]ps?://[^:/@.]+:\d*[/?#].*@|` +
		`https?://[^:/@.]+:\d*[/?#].*@\d+(?:\.\d+){3})`)
	// inEscapedUserInfo matches the password of a URL that is percent-encoded inside another URL.
	inEscapedUserInfo = regexp.MustCompile(`(?i)(%3A%2F%2F(?:[^%&\s]|%40)*)%3A[^&\s/]*%40`)
	// asUser matches a token that takes the place of the user's name.
	asUser = regexp.MustCompile(`(://)[\w-]{24,}@`)
	// expiry matches the parameters that give the period in which a signed URL is valid.
	expiry = regexp.MustCompile(`(?i)([?&](?:x-(?:amz|goog|oss)-(?:date|expires)|expires?|exp|sk?[et]))=[^&]*`)
	// webToken matches a JSON Web Token.
	webToken = regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`)

	// parameter matches the name of a parameter. Besides the query, it matches in the path, where some cameras take their
	// parameters, and in a URL that is percent-encoded inside another URL.
	parameter = regexp.MustCompile(`(?i)([?&/;=#]|%3F|%26)([\w.\[\]-]+)(?:=|%3D)`)
	// value matches the value of a parameter. A quote at the end of a word belongs to the surrounding message, and
	// "_channel=" starts the next parameter in some cameras' paths.
	value    = regexp.MustCompile(`(?i)^(?:((?:[^&\s']|'+[^&\s':,.)])*?)_channel=|((?:[^&\s']|'+[^&\s':,.)])*))`)
	word     = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)
	fileName = regexp.MustCompile(`\.[a-zA-Z]\w{1,3}$`)
)

// These patterns recognise each kind of secret by a word in the parameter's name.
var (
	passwordWord = regexp.MustCompile(`^(pass|pw|pin|loginpas|passcode)$|(password|passwd|passphrase|pwd)$`)
	tokenWord    = regexp.MustCompile(`^(o?auth|authori[sz]ation|sig|sign|hmac|bearer|hdnts|hdnea|hdntl|otp)$|` +
		`(token|secret|signature|credentials?|jwt|(api|access|auth|app|private|stream|session)(key|keyid)|sessionid)s?$`)
	// A queryWord marks a secret only in a query. In a path, the word more likely names a folder of a partitioned dataset.
	queryWord = regexp.MustCompile(`^(key|session|ticket|policy|cookie)$`)
)

// IsMisread reports whether parsing a URL would mistake the start of its password for the port.
func IsMisread(address string) bool { return passesForPort.MatchString(address) }

// URL removes the password from a URL, and keeps the user's name. It replaces the value of a parameter with stars if
// the value is a password, a token, a key or a signature.
func URL(address string) string {
	if _, err := url.Parse(address); err != nil || IsMisread(address) {
		address = inWholeAddress.ReplaceAllString(address, "$1@")
	}
	return Text(address)
}

// Text redacts the valid URLs in a message, as [URL] does.
func Text(message string) string {
	message = inUserInfo.ReplaceAllString(message, "$1@")
	message = inEscapedUserInfo.ReplaceAllString(message, "${1}%40")
	masked, _ := maskSecrets(asUser.ReplaceAllString(message, "${1}"+mask+"@"))
	return masked
}

// WithoutExpiry removes the start and expiry times from a signed URL that [URL] has masked. The times change with each
// signing, so they must not count when URLs are compared.
func WithoutExpiry(masked string) string {
	if !strings.Contains(masked, mask) {
		return masked
	}
	return expiry.ReplaceAllString(masked, "$1")
}

// Fingerprint returns a short checksum of the tokens that [URL] masks, or "" if there are none. It tells apart URLs
// that differ only in their tokens. Passwords are left out, because they could be guessed from a checksum.
func Fingerprint(address string) string {
	_, tokens := maskSecrets(address)
	if tokens == nil {
		return ""
	}
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(tokens, "&"))))
}

// maskSecrets replaces secret parameters and JSON Web Tokens with stars. It also returns those that are not passwords.
func maskSecrets(text string) (masked string, tokens []string) {
	var done strings.Builder
	for {
		found := parameter.FindStringSubmatchIndex(text)
		if found == nil {
			break
		}
		nameEnd, valueStart := found[5], found[1]
		separator := text[found[2]:found[3]]
		name := text[found[4]:nameEnd]
		rest := text[valueStart:]
		parts := value.FindStringSubmatch(rest)
		secret := parts[1] + parts[2]
		isPassword := hasWord(name, passwordWord)
		isQuerySecret := separator != "/" && hasWord(name, queryWord) && !fileName.MatchString(secret)
		isToken := isQuerySecret || hasWord(name, tokenWord)
		if !isPassword && !isToken {
			// The search resumes at the equals sign, which may start another name, as in user=ann_password=secret.
			done.WriteString(text[:nameEnd])
			text = text[nameEnd:]
			continue
		}
		if !isPassword {
			tokens = append(tokens, secret)
		}
		done.WriteString(text[:valueStart] + mask)
		text = rest[len(secret):]
	}
	masked = done.String() + text
	return webToken.ReplaceAllString(masked, mask), append(tokens, webToken.FindAllString(masked, -1)...)
}

func hasWord(name string, kind *regexp.Regexp) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool {
		return kind.MatchString(strings.ToLower(w))
	})
}
