package hub

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachPlaceOfTheTokenOverridesTheOneBefore(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{
		"XDG_CACHE_HOME", "HF_HOME", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	assert.Empty(t, findToken())
	for _, step := range []struct{ variable, value, file, want string }{
		{"HOME", home, ".cache/huggingface/token", "usual"},
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/token", "xdg"},
		{"HF_HOME", "~/hf", "hf/token", "home"},
		{"HF_TOKEN_PATH", "$HOME/secret", "secret", "path"},
		{"HF_TOKEN", " \n", "", "path"},
		{"HF_TOKEN", "\tvari\r\nable \n", "", "variable"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "true", "", ""},
	} {
		t.Setenv(step.variable, step.value)
		if step.file != "" {
			path := filepath.Join(home, step.file)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, []byte(" "+step.want+"\r\n"), 0o600))
		}
		assert.Equal(t, step.want, findToken(), step.variable)
	}
}

func TestTheTokenGoesToTheHubAloneWhichMayBeBusy(t *testing.T) {
	// The storage server differs from the hub only in its port. It sends the client back to the hub once.
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, fmt.Sprint(r.URL, r.Header), "made-up")
		if r.URL.Path == "/first" {
			http.Redirect(w, r, os.Getenv("HF_ENDPOINT")+"/back", http.StatusFound)
			return
		}
		_, _ = fmt.Fprint(w, "weights")
	}))
	defer storage.Close()
	var asked atomic.Int32
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer made-up", r.Header.Get("Authorization"))
		switch {
		case asked.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			_, _ = fmt.Fprint(w, "{}")
		case r.URL.Path == "/back":
			http.Redirect(w, r, storage.URL+"/second", http.StatusFound)
		default:
			http.Redirect(w, r, storage.URL+"/first", http.StatusFound)
		}
	}))
	defer hub.Close()
	serve(t, 0)
	t.Setenv("HF_ENDPOINT", hub.URL)
	data, err := fetch(t, "a/b/model")
	require.NoError(t, err)
	assert.Equal(t, "weights", string(data))
}

func TestNoMessageShowsTheToken(t *testing.T) {
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repeated := r.Header.Get("Authorization")
		if strings.Contains(r.URL.Path, "refuses") {
			http.Error(w, repeated, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Location", "%%"+repeated)
		w.WriteHeader(http.StatusFound)
	}))
	defer hub.Close()
	serve(t, 0)
	t.Setenv("HF_ENDPOINT", hub.URL)
	for _, c := range []struct{ token, reference, want string }{
		{"made-up", "a/refuses", "has not expired"},
		{"made-up", "a/repeats", "Location"},
		{"made-up\x01", "a/b", "control character"},
	} {
		t.Setenv("HF_TOKEN", c.token)
		_, err := fetch(t, c.reference)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "made-up")
	}
}
