// Package hub downloads files from the Hugging Face Hub into the user's cache.
//
// The cache has a folder for each repository. In it are a snapshot folder for each commit, which holds only whole
// files, and a record for each reference whose files have all arrived.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/vidinfer/vidinfer/internal/base/cache"
	"github.com/vidinfer/vidinfer/internal/base/web"
)

// Progress is told how many bytes of a file have been downloaded. The total is −1 if it is unknown.
type Progress func(file string, done, total int64)

// Repo is a model repository at one commit.
type Repo struct {
	Reference
	ctx      context.Context
	client   *client
	progress Progress
	listing  listing
	// snapshot is the local folder of the commit's files.
	snapshot string
	// sizes holds the size of each file that Fetch has returned.
	sizes map[string]int64
}

// Fetcher downloads what a repository's reference needs, and returns the main file's path inside the repository.
type Fetcher func(repo *Repo) (file string, err error)

// Once calls fetch for a reference of the form OWNER/REPO[@REVISION][/FILE]. It returns the commit's local folder, and
// the file that fetch chose. Once fetch has succeeded for a reference, the answer comes from the cache and the network
// is not used. progress may be nil.
func Once(ctx context.Context, text string, progress Progress, fetch Fetcher) (folder, file string, err error) {
	reference, err := ParseReference(text)
	if err != nil {
		return "", "", err
	}
	root, err := cache.Folder(filepath.Join("hub", reference.Repo))
	if err != nil {
		return "", "", err
	}
	done, isComplete := readRecord(root, reference)
	if !isComplete {
		if isSet("HF_HUB_OFFLINE") {
			return "", "", errors.New("it has not been downloaded in full, and HF_HUB_OFFLINE is set")
		}
		done, err = fetchAndRecord(&Repo{Reference: reference, ctx: ctx, progress: progress}, root, fetch)
		if err != nil {
			return "", "", err
		}
	}
	return filepath.Join(root, done.Snapshot), done.File, nil
}

// fetchAndRecord runs fetch on the commit that the reference now stands for. root is the repository's local folder.
func fetchAndRecord(r *Repo, root string, fetch Fetcher) (record, error) {
	// The lock keeps other processes from downloading into the same files.
	lock := flock.New(filepath.Join(root, ".lock"))
	if _, err := lock.TryLockContext(r.ctx, time.Second/10); err != nil {
		return record{}, err
	}
	defer func() { _ = lock.Close() }()
	earlier, isComplete := readRecord(root, r.Reference)
	if isComplete { // the process that held the lock has done the work
		return earlier, nil
	}
	for _, path := range earlier.damaged(root) {
		_ = os.Remove(path) // the damage may be that the file is gone
	}

	var err error
	if r.client, err = newClient(); err != nil {
		return record{}, err
	}
	defer r.client.web.Close()
	if err := r.list(); err != nil {
		return record{}, err
	}
	// Some mirrors do not name the commit.
	commit := cmp.Or(r.listing.Commit, r.Revision)
	done := record{Snapshot: "@" + url.PathEscape(commit), Sizes: map[string]int64{}}
	r.snapshot, r.sizes = filepath.Join(root, done.Snapshot), done.Sizes
	if done.File, err = fetch(r); err != nil {
		return record{}, err
	}
	// Later references may name the commit, or the file that was chosen.
	for _, revision := range []string{commit, r.Revision} {
		for _, file := range []string{done.File, r.File} {
			if err := done.write(root, Reference{Repo: r.Repo, Revision: revision, File: file}); err != nil {
				return record{}, err
			}
		}
	}
	return done, nil
}

// isSet reads a variable as the hub's own tools read a switch.
func isSet(variable string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv(variable)))
}

// Fetch downloads a file unless the cache has it, and returns its local path. The error is [fs.ErrNotExist] if the
// repository lacks the file. check, unless it is nil, reads the local file. A file that fails it is not kept.
func (r *Repo) Fetch(file string, check func(local string) error) (string, error) {
	file = path.Clean(file)
	if !filepath.IsLocal(file) {
		return "", fmt.Errorf("%s is outside the repository", file)
	}
	local := filepath.Join(r.snapshot, file)
	if !cache.Has(local) {
		if err := r.downloadWithRetries(file, local); err != nil {
			return "", fmt.Errorf("downloading %s: %w", file, err)
		}
	}
	info, err := os.Stat(local)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", fmt.Errorf("%s is a folder: name a file in it", file)
	}
	if check != nil {
		if err := check(local); err != nil {
			return "", errors.Join(fmt.Errorf("%s: %w", file, err), os.Remove(local))
		}
	}
	r.sizes[file] = info.Size()
	return local, nil
}

func (r *Repo) downloadWithRetries(file, local string) error {
	retrier := r.newRetrier()
	var furthest int64
	for {
		err := r.download(file, local)
		// An attempt that got further than any before it earns a fresh set of retries.
		part, statErr := os.Stat(local + partSuffix)
		if statErr == nil && part.Size() > furthest {
			furthest = part.Size()
			retrier.Progressed()
		}
		if err == nil || !retrier.Wait(r.ctx, err) {
			return err
		}
	}
}

func (r *Repo) newRetrier() *web.Retrier { return r.client.web.NewRetrier(false) }
