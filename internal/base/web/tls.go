package web

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// ErrUntrusted is returned for a server that has not proved its name.
var ErrUntrusted = errors.New("the server's certificate is not trusted")

// tlsConfig checks certificates itself, because crypto/tls reads SSL_CERT_FILE only once, passes over a wrong one in
// silence, and refuses the certificates without alternative names that cameras make for themselves.
func tlsConfig(host string, insecure bool) *tls.Config {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: true, CipherSuites: cipherSuites()}
	if !insecure {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verify(host, state.PeerCertificates) }
	}
	return config
}

// cipherSuites adds RSA key exchange to Go's defaults, as the last resort. Many cameras offer nothing else.
func cipherSuites() []uint16 {
	suites := []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	return suites
}

func verify(host string, chain []*x509.Certificate) error {
	roots, err := authorities()
	if err != nil {
		return err
	}
	leaf := chain[0]
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: host}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	hasAlternativeNames := len(leaf.DNSNames) > 0 || len(leaf.IPAddresses) > 0
	if !hasAlternativeNames && strings.EqualFold(leaf.Subject.CommonName, host) {
		options.DNSName = ""
	}
	if _, err := leaf.Verify(options); err != nil {
		return fmt.Errorf("%w (%w)", ErrUntrusted, err)
	}
	return nil
}

// ErrAuthorities is returned when SSL_CERT_FILE is of no use.
var ErrAuthorities = errors.New("not a readable file of PEM certificates")

// authorities returns those in SSL_CERT_FILE, or nil for the machine's.
func authorities() (*x509.CertPool, error) {
	path := os.Getenv("SSL_CERT_FILE")
	if path == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if text, err := os.ReadFile(path); err != nil || !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("SSL_CERT_FILE names %q, which is %w", path, ErrAuthorities)
	}
	return pool, nil
}
