package web

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/icholy/digest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vidinfer/vidinfer/internal/testutil/testserver"
)

func TestMain(m *testing.M) {
	firstPause = time.Millisecond
	goleak.VerifyTestMain(m)
}

var contents = func() []byte {
	data := make([]byte, 700_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func serveContents(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(contents))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(t *testing.T) *Client {
	client := NewClient(Config{Timeout: time.Minute, TimedOut: os.ErrDeadlineExceeded})
	t.Cleanup(client.Close)
	return client
}

func download(t *testing.T, client *Client, url string) ([]byte, error) {
	file, err := client.Open(t.Context(), Request{URL: url})
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}

func requireContents(t *testing.T, client *Client, url string) {
	t.Helper()
	data, err := download(t, client, url)
	require.NoError(t, err)
	require.True(t, bytes.Equal(contents, data), "%d bytes", len(data))
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	for _, status := range busyStatuses {
		var asked atomic.Int32
		requireContents(t, newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
			if asked.Add(1) < maxFailures {
				w.WriteHeader(status)
			} else {
				serveContents(w, r)
			}
		}))
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	var first atomic.Pointer[time.Time]
	requireContents(t, newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		if first.CompareAndSwap(nil, new(time.Now())) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		assert.GreaterOrEqual(t, time.Since(*first.Load()), time.Second)
		serveContents(w, r)
	}))
	date := http.Header{"Retry-After": {time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)}}
	assert.InDelta(t, 60, retryAfter(date).Seconds(), 30)
}

func TestRefusalsThatLast(t *testing.T) {
	for _, c := range []struct {
		status, requests int
		retryAfter, want string
	}{{404, 1, "", "404 Not Found"}, {500, maxFailures, "", "500"}, {429, 1, "3600", "a wait of 1h"}} {
		var asked atomic.Int32
		_, err := download(t, newClient(t), serve(t, func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.status)
		})+"/?token=hidden")
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hidden")
		assert.Equal(t, c.requests, int(asked.Load()))
	}
}

// faulty breaks off a response once it has written left bytes.
type faulty struct {
	http.ResponseWriter
	left  int
	stall <-chan struct{}
}

func (f *faulty) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p[:min(len(p), f.left)])
	f.left -= n
	if n == len(p) {
		return n, err
	}
	_ = http.NewResponseController(f.ResponseWriter).Flush()
	if f.stall != nil {
		<-f.stall
	}
	panic(http.ErrAbortHandler)
}

func TestAStalledDownloadGoesOn(t *testing.T) {
	hasty := NewClient(Config{Timeout: time.Second, TimedOut: os.ErrDeadlineExceeded})
	defer hasty.Close()
	for _, takesRanges := range []bool{true, false} {
		var asked atomic.Int32
		requireContents(t, hasty, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !takesRanges {
				r.Header.Del("Range")
			}
			if asked.Add(1) == 1 {
				w = &faulty{w, 300_000, r.Context().Done()}
			}
			serveContents(w, r)
		}))
	}
}

func TestAnySeeksAndCutsGiveTheFilesBytes(t *testing.T) {
	var asked atomic.Uint64
	file, err := newClient(t).Open(t.Context(), Request{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		serveContents(&faulty{ResponseWriter: w, left: 1 + rand.New(rand.NewPCG(1, asked.Add(1))).IntN(400_000)}, r)
	})})
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	random := rand.New(rand.NewPCG(2, 3))
	for range 100 {
		at := random.IntN(len(contents))
		got := make([]byte, random.IntN(min(len(contents)-at, 100_000)))
		_, err := file.Seek(int64(at), io.SeekStart)
		require.NoError(t, err)
		_, err = io.ReadFull(file, got)
		require.NoError(t, err)
		require.True(t, bytes.Equal(contents[at:][:len(got)], got))
	}
}

func TestTwoVersionsAreNeverMixed(t *testing.T) {
	other := slices.Concat(contents[1:], []byte{0})
	for want, isChunked := range map[error]bool{errChanged: false, ErrCutShort: true} {
		var asked atomic.Int32
		_, err := download(t, newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
			data := contents
			if asked.Add(1) > 1 {
				data = other
			}
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, data[0]))
			w = &faulty{ResponseWriter: w, left: 400_000}
			if isChunked {
				_, _ = w.Write(data)
			}
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		}))
		assert.ErrorIs(t, err, want)
	}
}

func TestTheSameBytesUnderAnotherTagAreTheSameFile(t *testing.T) {
	var asked atomic.Int32
	requireContents(t, newClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, asked.Add(1)))
		serveContents(&faulty{ResponseWriter: w, left: 300_000}, r)
	}))
}

func TestADownloadWithoutALengthGoesOn(t *testing.T) {
	var asked atomic.Int32
	requireContents(t, newClient(t), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = (&faulty{ResponseWriter: w, left: 30_000 * int(asked.Add(1)*asked.Load())}).Write(contents)
	}))
}

func TestShortRangesAreNoFailures(t *testing.T) {
	client := NewClient(Config{Timeout: time.Minute, OnRetry: func(time.Duration) { assert.Fail(t, "it paused") }})
	defer client.Close()
	requireContents(t, client, serve(t, func(w http.ResponseWriter, r *http.Request) {
		var from int
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &from)
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, from+50_000))
		serveContents(w, r)
	}))
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		assert.Empty(t, r.Referer())
		serveContents(w, r)
	})
	gate := func(want string) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != want {
				w.Header().Set("WWW-Authenticate", `Basic realm="x"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			http.Redirect(w, r, storage, http.StatusFound)
		})
	}
	const credentials = "ann:p@ ^%zz"
	guarded := gate("Basic " + base64.StdEncoding.EncodeToString([]byte(credentials)))
	withPassword := strings.Replace(guarded, "//", "//"+credentials+"@", 1)
	requireContents(t, newClient(t), withPassword+"/?token=1")

	client, hub := newClient(t), gate("Bearer secret")
	address, err := ParseURL(hub)
	require.NoError(t, err)
	client.SetToken(address, "secret")
	requireContents(t, client, hub)
}

func TestDigestNeverSendsThePassword(t *testing.T) {
	challenge := &digest.Challenge{Realm: "camera", Nonce: "n", QOP: []string{"auth"}}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, r.Header.Get("Authorization"), "Basic")
		if got, err := digest.ParseCredentials(r.Header.Get("Authorization")); err == nil {
			want, _ := digest.Digest(challenge, digest.Options{
				Method: "GET", URI: "/v?a=1", Count: got.Nc, Cnonce: got.Cnonce, Username: "ann", Password: "pw",
			})
			if got.Response == want.Response {
				serveContents(w, r)
				return
			}
		}
		w.Header()["Www-Authenticate"] = []string{`Basic realm="camera"`, challenge.String()}
		w.WriteHeader(http.StatusUnauthorized)
	})
	requireContents(t, newClient(t), strings.Replace(url, "//", "//ann:pw@", 1)+"/v?a=1")
	_, err := download(t, newClient(t), strings.Replace(url, "//", "//ann:wrong@", 1)+"/v?a=1")
	assert.Equal(t, http.StatusUnauthorized, Status(err))
}

func TestProxyVariablesAreFollowed(t *testing.T) {
	certificate := testserver.NewCertificate(t, "video.invalid")
	secure := strings.TrimPrefix(certificate.Serve(t, http.HandlerFunc(serveContents)), "https://")
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			serveContents(w, r)
			return
		}
		server, _ := net.Dial("tcp", secure)
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
	t.Setenv("SSL_CERT_FILE", certificate.Path)
	for name, scheme := range map[string]string{"http_proxy": "http", "HTTPS_PROXY": "https", "all_proxy": "https"} {
		t.Setenv(name, proxy)
		requireContents(t, newClient(t), scheme+"://video.invalid/a")
		t.Setenv(name, "")
	}
	t.Setenv("https_proxy", proxy)
	_, err := download(t, newClient(t), "https://192.0.2.1/a")
	assert.ErrorIs(t, err, ErrUntrusted, "an address is checked behind a proxy too")
}
