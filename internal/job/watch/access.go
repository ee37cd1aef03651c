package watch

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Access says who may see a watch.
type Access struct {
	// Hosts are further names that the server answers to.
	Hosts []string
	// Password, if set, is asked for with any user's name.
	Password string
}

// localName matches the names that nobody can register, and so nobody outside can point at this machine.
var localName = regexp.MustCompile(`^[^.]+$|\.(localhost|local|lan|internal|home\.arpa)$`)

// Admit reports whether a request may be served, and otherwise answers it.
//
// Checking the host's name stops DNS rebinding: a page from another site can have its own name resolve to this machine,
// and then read our answers, but its requests still carry that name.
func (a Access) Admit(out http.ResponseWriter, r *http.Request) bool {
	if !a.knowsHost(r) {
		const text = "this server does not answer to that name: add it with --serve-host, or in Go with Monitor.AllowHosts"
		http.Error(out, text, http.StatusMisdirectedRequest)
		return false
	}
	isLiveness := r.URL.Path == "/healthz" && r.URL.RawQuery == ""
	if a.Password == "" || isLiveness {
		return true
	}
	_, given, _ := r.BasicAuth()
	want, got := sha256.Sum256([]byte(a.Password)), sha256.Sum256([]byte(given))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
		out.Header().Set("WWW-Authenticate", `Basic realm="vidinfer", charset="UTF-8"`)
		http.Error(out, "a password is needed", http.StatusUnauthorized)
		return false
	}
	return true
}

func (a Access) knowsHost(r *http.Request) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	_, notAddress := netip.ParseAddr(name)
	isListed := slices.ContainsFunc(a.Hosts, func(host string) bool { return strings.EqualFold(host, name) })
	if isListed || notAddress == nil || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !isTCP { // no browser reaches a Unix socket, or a handler that is called directly
		return true
	}
	own, _ := os.Hostname()
	if strings.EqualFold(name, own) {
		return true
	}
	return !local.IP.IsLoopback() && (localName.MatchString(name) || a.Password != "")
}
