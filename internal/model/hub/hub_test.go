package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// server redirects to its storage as the hub does, and ends each answer after so many bytes.
type server struct {
	mu           sync.Mutex
	data, digest []byte
	limit, sent  int
	stall        bool
}

type limited struct {
	http.ResponseWriter
	*server
	left int
	gone <-chan struct{}
}

func (l *limited) Write(p []byte) (int, error) {
	n, err := l.ResponseWriter.Write(p[:min(len(p), l.left)])
	if l.left, l.sent = l.left-n, l.sent+n; n < len(p) {
		l.ResponseWriter.(http.Flusher).Flush()
		if l.stall {
			<-l.gone
		}
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasPrefix(r.URL.Path, "/api/") {
		http.NotFound(w, r)
		return
	}
	if r.URL.Path != "/storage" {
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(s.digest)))
		http.Redirect(w, r, "/storage", http.StatusFound)
		return
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, s.data[:4]))
	http.ServeContent(&limited{w, s, s.limit, r.Context().Done()}, r, "", time.Time{}, bytes.NewReader(s.data))
}

func (s *server) set(text string, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data = []byte(strings.Repeat(text, 100_000/len(text)))
	s.digest, s.limit = s.data, limit
}

func serve(t *testing.T, limit int) *server {
	s := new(server)
	s.set("0123456789", limit)
	running := httptest.NewServer(s)
	t.Cleanup(running.Close)
	t.Setenv("HF_ENDPOINT", running.URL)
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "made-up")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	return s
}

func fetchFile(r *Repo) (string, error) {
	_, err := r.Fetch(r.File, nil)
	return r.File, err
}

func fetch(t *testing.T, name string) ([]byte, error) {
	folder, file, err := Once(t.Context(), name, nil, fetchFile)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(folder, file))
}

func TestResumesWithoutFetchingAnythingTwice(t *testing.T) {
	s := serve(t, 20_000)
	data, err := fetch(t, "a/b/model")
	require.NoError(t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	assert.Equal(t, s.data, data)
	assert.Equal(t, len(data), s.sent)
}

func TestStartsAgainIfTheFileHasChanged(t *testing.T) {
	s := serve(t, 20_000)
	ctx, cancel := context.WithCancel(t.Context())
	_, _, err := Once(ctx, "a/b/model", func(string, int64, int64) { cancel() }, fetchFile)
	require.Error(t, err)
	s.set("abcde", 1<<20)
	data, err := fetch(t, "a/b/model")
	require.NoError(t, err)
	assert.Equal(t, s.data, data)
}

func TestSeveralAtOnceFetchItOnce(t *testing.T) {
	s := serve(t, 1<<20)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			data, err := fetch(t, "a/b/model")
			assert.NoError(t, err)
			assert.Len(t, data, 100_000)
		})
	}
	group.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	assert.Equal(t, 100_000, s.sent)
}

func TestRefusals(t *testing.T) {
	s := serve(t, 1<<20)
	s.digest = nil
	_, err := fetch(t, "a/b/model")
	assert.ErrorContains(t, err, "SHA-256")
	_, err = fetch(t, "a/b/../../c")
	assert.ErrorContains(t, err, "want hf:OWNER/REPO")
	_, err = (&Repo{}).Fetch("onnx/../../weights", nil)
	assert.ErrorContains(t, err, "outside the repository")

	defer func(usual time.Duration) { timeout = usual }(timeout)
	timeout = time.Second / 5
	serve(t, 0).stall = true
	_, err = fetch(t, "a/b/model")
	assert.ErrorIs(t, err, errSilent)

	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err = fetch(t, "a/b/model")
	assert.ErrorContains(t, err, "HF_HUB_OFFLINE")
}

func TestReferences(t *testing.T) {
	for text, want := range map[string]Reference{
		"a/b":                           {"a/b", "main", ""},
		"//a/b/":                        {"a/b", "main", ""},
		"a/b/onnx/./m@2x.onnx":          {"a/b", "main", "onnx/m@2x.onnx"},
		"a/b@v1.0":                      {"a/b", "v1.0", ""},
		"a/b@v1.0/onnx/m.onnx":          {"a/b", "v1.0", "onnx/m.onnx"},
		"a/b/onnx/m.onnx@refs/pr/3":     {"a/b", "refs/pr/3", "onnx/m.onnx"},
		"a/b@refs/pr/12":                {"a/b", "refs/pr/12", ""},
		"a/b@refs/pr/12/m.onnx":         {"a/b", "refs/pr/12", "m.onnx"},
		"a/b@refs/convert/onnx/m.onnx":  {"a/b", "refs/convert/onnx", "m.onnx"},
		"a/b@feature%2Fint8/sub/m.onnx": {"a/b", "feature/int8", "sub/m.onnx"},
	} {
		got, err := ParseReference(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "a", "a@v1", "a/b@", "a/b@/m.onnx", "a/b@..", "a/b@%2E%2E%2Fx", "a/b@%", "a/b//m"} {
		_, err := ParseReference(text)
		assert.ErrorIs(t, err, errReference, text)
	}
}
