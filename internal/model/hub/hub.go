// Package hub downloads files from the Hugging Face Hub into the user's cache.
//
// It honours HF_ENDPOINT, HF_TOKEN, HF_HOME and HF_HUB_OFFLINE.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/base/web"
)

// Progress is told how many bytes of a file have been downloaded. The total is −1 if it is unknown.
type Progress func(file string, done, total int64)

// Repo is a model repository, at the head of its main branch.
type Repo struct {
	ctx                    context.Context
	endpoint, name, folder string
	client                 *web.Client
	progress               Progress
}

// referencePattern matches OWNER/REPO, and then perhaps a file.
var referencePattern = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:/(.*))?$`)

// Fetcher downloads what a reference needs, and returns the main file's path inside the repository. asked is the file
// that the reference names, or is empty.
type Fetcher func(repo *Repo, asked string) (file string, err error)

// Once calls fetch for a reference of the form OWNER/REPO[/FILE]. It returns the repository's local folder, and the
// file that fetch chose. Once fetch has succeeded for a reference, the answer comes from the cache and the network is
// not used. progress may be nil.
func Once(ctx context.Context, reference string, progress Progress, fetch Fetcher) (folder, file string, err error) {
	parts := referencePattern.FindStringSubmatch(reference)
	if parts == nil || parts[2] != "" && !filepath.IsLocal(parts[2]) {
		return "", "", errors.New("want hf:OWNER/REPO or hf:OWNER/REPO/FILE")
	}
	name, asked := parts[1], parts[2]
	folder, err = cache.Folder(filepath.Join("hub", name))
	if err != nil {
		return "", "", err
	}
	endpoint := strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	r := &Repo{ctx: ctx, endpoint: endpoint, name: name, folder: folder, progress: progress}
	if file, found := r.recordedChoice(asked); found {
		return folder, file, nil
	}
	if isOffline() {
		return "", "", errors.New("it has not been downloaded, and HF_HUB_OFFLINE is set")
	}

	// The lock keeps other processes from downloading into the same files.
	lock := flock.New(filepath.Join(folder, ".lock"))
	if _, err := lock.TryLockContext(ctx, time.Second/10); err != nil {
		return "", "", err
	}
	defer func() { _ = lock.Close() }()
	if r.client, err = newClient(r.endpoint); err != nil {
		return "", "", err
	}
	defer r.client.Close()
	file, err = fetch(r, asked)
	if err != nil {
		return "", "", err
	}
	// The first record lets a later reference name the chosen file itself.
	return folder, file, cmp.Or(r.recordChoice(file, file), r.recordChoice(asked, file))
}

func isOffline() bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE")))
}

// recordPath returns the path of the record that says which file a complete download chose.
func (r *Repo) recordPath(asked string) string {
	return filepath.Join(r.folder, ".chosen-"+url.PathEscape(asked))
}

func (r *Repo) recordChoice(asked, file string) error {
	return cache.Write(r.recordPath(asked), []byte(file))
}

// recordedChoice returns the file that an earlier download chose, if that file is still in the cache.
func (r *Repo) recordedChoice(asked string) (file string, found bool) {
	record, err := os.ReadFile(r.recordPath(asked))
	if err != nil {
		return "", false
	}
	return string(record), cache.Has(filepath.Join(r.folder, string(record)))
}

// List returns the repository's files.
func (r *Repo) List() ([]string, error) {
	retrier := r.client.NewRetrier(false)
	for {
		files, err := r.list()
		if err == nil || !retrier.Wait(r.ctx, err) {
			return files, err
		}
	}
}

func (r *Repo) list() (files []string, err error) {
	const maxBytes = 64 << 20
	response, err := r.get("/api/models/"+r.name, http.Header{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var listing struct {
		Siblings []struct {
			Name string `json:"rfilename"`
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBytes)).Decode(&listing); err != nil {
		return nil, fmt.Errorf("listing %s: %w", r.name, err)
	}
	for _, sibling := range listing.Siblings {
		files = append(files, sibling.Name)
	}
	return files, nil
}

// Fetch downloads a file unless the cache has it, and returns its local path. The error is [fs.ErrNotExist] if the
// repository lacks the file.
func (r *Repo) Fetch(file string) (string, error) {
	file = path.Clean(file)
	if !filepath.IsLocal(file) {
		return "", fmt.Errorf("%s is outside the repository", file)
	}
	local := filepath.Join(r.folder, file)
	if info, err := os.Stat(local); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder: name a file in it", file)
	}
	retrier := r.client.NewRetrier(false)
	var furthest int64
	for !cache.Has(local) {
		err := r.download(file, local)
		// An attempt that got further than any before it earns a fresh set of retries.
		part, statErr := os.Stat(local + partSuffix)
		if statErr == nil && part.Size() > furthest {
			furthest = part.Size()
			retrier.Progressed()
		}
		if err != nil && !retrier.Wait(r.ctx, err) {
			return "", fmt.Errorf("downloading %s: %w", file, err)
		}
	}
	return local, nil
}
