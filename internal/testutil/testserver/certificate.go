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

// Certificate is the files of one that has signed itself.
type Certificate struct{ Path, Key string }

// NewCertificate makes one for a host's name or IP address.
func NewCertificate(tb testing.TB, host string) Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	facts := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	if address := net.ParseIP(host); address != nil {
		facts.DNSNames, facts.IPAddresses = nil, []net.IP{address}
	}
	public, err := x509.CreateCertificate(rand.Reader, facts, facts, key.Public(), key)
	require.NoError(tb, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	write := func(kind string, bytes []byte) string {
		return writeConfig(tb, "server.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: bytes})))
	}
	return Certificate{write("CERTIFICATE", public), write("PRIVATE KEY", private)}
}

// Serve returns the URL, on localhost, of an HTTPS server that shows the certificate.
func (c Certificate) Serve(tb testing.TB, handler http.Handler) string {
	pair, err := tls.LoadX509KeyPair(c.Path, c.Key)
	require.NoError(tb, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are what is tested
	server.StartTLS()
	tb.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}
