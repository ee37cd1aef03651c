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

var reference = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:/(.*))?$`)

// Once returns the repository's local folder, and the file in it that fetch chose for OWNER/REPO[/FILE]. Once fetch has succeeded for a name,
// the network is not asked again.
func Once(ctx context.Context, name string, progress Progress, fetch func(r *Repo, file string) (string, error)) (folder, file string, err error) {
	parts := reference.FindStringSubmatch(name)
	if parts == nil || parts[2] != "" && !filepath.IsLocal(parts[2]) {
		return "", "", errors.New("want hf:OWNER/REPO or hf:OWNER/REPO/FILE")
	}
	folder, err = cache.Folder(filepath.Join("hub", parts[1]))
	if err != nil {
		return "", "", err
	}
	r := &Repo{ctx: ctx, name: parts[1], folder: folder, progress: progress}
	r.endpoint = strings.TrimSuffix(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	record := func(asked string) string { return filepath.Join(folder, ".chosen-"+url.PathEscape(asked)) }
	if file, err := os.ReadFile(record(parts[2])); err == nil && cache.Has(filepath.Join(folder, string(file))) {
		return folder, string(file), nil
	}
	if slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", "", errors.New("it has not been downloaded, and HF_HUB_OFFLINE is set")
	}

	lock := flock.New(filepath.Join(folder, ".lock"))
	if _, err := lock.TryLockContext(ctx, time.Second/10); err != nil {
		return "", "", err
	}
	defer func() { _ = lock.Close() }()
	if r.client, err = newClient(r.endpoint); err != nil {
		return "", "", err
	}
	defer r.client.Close()
	file, err = fetch(r, parts[2])
	if err != nil {
		return "", "", err
	}
	return folder, file, cmp.Or(cache.Write(record(file), []byte(file)), cache.Write(record(parts[2]), []byte(file)))
}

// List returns the repository's files.
func (r *Repo) List() ([]string, error) {
	for retrier := r.client.NewRetrier(false); ; {
		if files, err := r.list(); err == nil || !retrier.Wait(r.ctx, err) {
			return files, err
		}
	}
}

func (r *Repo) list() (files []string, err error) {
	const mostBytes = 64 << 20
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
	if err := json.NewDecoder(io.LimitReader(response.Body, mostBytes)).Decode(&listing); err != nil {
		return nil, fmt.Errorf("listing %s: %w", r.name, err)
	}
	for _, sibling := range listing.Siblings {
		files = append(files, sibling.Name)
	}
	return files, nil
}

// Fetch returns a file's local path. One that the repository lacks gives fs.ErrNotExist.
func (r *Repo) Fetch(file string) (string, error) {
	if file = path.Clean(file); !filepath.IsLocal(file) {
		return "", fmt.Errorf("%s is outside the repository", file)
	}
	local := filepath.Join(r.folder, file)
	if info, err := os.Stat(local); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder: name a file in it", file)
	}
	retrier, furthest := r.client.NewRetrier(false), int64(0)
	for !cache.Has(local) {
		err := r.download(file, local)
		if part, missing := os.Stat(local + ".part"); missing == nil && part.Size() > furthest {
			furthest = part.Size()
			retrier.Progressed()
		}
		if err != nil && !retrier.Wait(r.ctx, err) {
			return "", fmt.Errorf("downloading %s: %w", file, err)
		}
	}
	return local, nil
}
