package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate holds the paths of a self-signed certificate and of its key.
type Certificate struct{ Path, Key string }

// NewCertificate makes a certificate for a host name or an IP address.
func NewCertificate(tb testing.TB, host string) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, NotAfter: time.Now().Add(time.Hour)}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(tb, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	write := func(kind string, bytes []byte) string {
		return writeConfig(tb, "server.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: bytes})))
	}
	return Certificate{write("CERTIFICATE", public), write("PRIVATE KEY", private)}
}

// Serve starts an HTTPS server that presents the certificate, and returns its URL on localhost.
func (c Certificate) Serve(tb testing.TB, handler http.Handler) string {
	pair, err := tls.LoadX509KeyPair(c.Path, c.Key)
	require.NoError(tb, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // tests expect handshakes to be refused
	server.StartTLS()
	tb.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}
