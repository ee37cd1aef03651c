package web

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// ErrUntrusted is returned if a server's certificate fails verification.
var ErrUntrusted = errors.New("the server's certificate is not trusted")

// tlsConfig replaces the certificate check of crypto/tls, for three reasons. That check reads SSL_CERT_FILE only once.
// It silently ignores an unusable SSL_CERT_FILE. It also refuses certificates without subject alternative names, which
// is what cameras make for themselves.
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

// ErrAuthorities is returned if SSL_CERT_FILE names a file that cannot be used.
var ErrAuthorities = errors.New("not a readable file of PEM certificates")

// authorities returns the root certificates in SSL_CERT_FILE. Without that variable it returns nil, which stands for
// the system's roots.
func authorities() (*x509.CertPool, error) {
	path := os.Getenv("SSL_CERT_FILE")
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	pool := x509.NewCertPool()
	hasCertificates := pool.AppendCertsFromPEM(text)
	if err != nil || !hasCertificates {
		return nil, fmt.Errorf("SSL_CERT_FILE names %q, which is %w", path, ErrAuthorities)
	}
	return pool, nil
}
