package modelfile

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// files maps a path in a repository to its contents.
type files map[string]string

// fault answers in place of the hub, which would have sent the contents.
type fault func(w http.ResponseWriter, r *http.Request, contents string)

// mockHub serves one repository, a/b, as the Hugging Face hub does. Files other than JSON are in LFS.
type mockHub struct {
	*httptest.Server
	mu      sync.Mutex
	commits map[string]files
	refs    map[string]string
	tags    []string
	// isBare makes the hub give no sizes and no checksums, as some mirrors do.
	isBare bool
	faults map[string]fault
	// requests counts the requests for each file.
	requests map[string]int
}

func newMockHub(t *testing.T, main files) *mockHub {
	h := &mockHub{
		commits: map[string]files{}, refs: map[string]string{}, faults: map[string]fault{}, requests: map[string]int{},
	}
	h.push("main", main)
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_TOKEN", "made-up")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	return h
}

// push points a ref at a new commit, and returns the commit.
func (h *mockHub) push(ref string, contents files) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	commit := fmt.Sprintf("%040x", len(h.commits)+1)
	h.commits[commit] = contents
	h.refs[ref], h.refs[commit] = commit, commit
	return commit
}

func (h *mockHub) setFault(file string, f fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults[file] = f
}

func (h *mockHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rest, isListing := strings.CutPrefix(r.URL.EscapedPath(), "/api/models/a/b"); isListing {
		h.list(w, r, strings.TrimPrefix(rest, "/revision/"))
		return
	}
	revision, file, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/a/b/resolve/"), "/")
	file, _ = url.PathUnescape(file)
	h.mu.Lock()
	contents, found := h.commits[h.commitOf(revision)][file]
	broken := h.faults[file]
	h.requests[file]++
	h.mu.Unlock()
	switch {
	case !found:
		http.NotFound(w, r)
	case broken != nil:
		broken(w, r, contents)
	default:
		serveFile(w, r, contents)
	}
}

func serveFile(w http.ResponseWriter, r *http.Request, contents string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha1.Sum([]byte(contents))))
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(contents))
}

func (h *mockHub) commitOf(escaped string) string {
	if strings.Contains(escaped, "/") { // the hub wants a revision's slashes escaped
		return ""
	}
	revision, _ := url.PathUnescape(escaped)
	if revision == "" {
		revision = "main"
	}
	return h.refs[revision]
}

func (h *mockHub) list(w http.ResponseWriter, r *http.Request, revision string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	commit := h.commitOf(revision)
	if commit == "" {
		http.NotFound(w, r)
		return
	}
	var siblings []any
	for name, contents := range h.commits[commit] {
		sibling := map[string]any{"rfilename": name}
		if !h.isBare && r.URL.Query().Has("blobs") {
			sibling["size"] = len(contents)
			sibling["blobId"] = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(contents), contents)))
			if !strings.HasSuffix(name, ".json") {
				sibling["blobId"] = strings.Repeat("f", 40)
				sibling["lfs"] = map[string]any{"sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(contents)))}
			}
		}
		siblings = append(siblings, sibling)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings, "tags": h.tags})
}
