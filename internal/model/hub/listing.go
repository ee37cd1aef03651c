package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
)

// listing is what the hub's API says of a revision. A mirror may leave out any part of it.
type listing struct {
	Commit  string   `json:"sha"`
	Library string   `json:"library_name"`
	Tags    []string `json:"tags"`
	Entries []entry  `json:"siblings"`
}

// entry is a file in a listing.
type entry struct {
	Name string `json:"rfilename"`
	Size int64  `json:"size"`
	// BlobID is git's hash of the file. For a file in LFS, it is the hash of the pointer.
	BlobID string `json:"blobId"`
	LFS    *struct {
		SHA256 string `json:"sha256"`
	} `json:"lfs"`
}

var (
	sha1Pattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Files returns the paths of the repository's files.
func (r *Repo) Files() (files []string) {
	for _, e := range r.listing.Entries {
		files = append(files, e.Name)
	}
	return files
}

// Tags returns the library that the repository's card names, and the card's tags.
func (r *Repo) Tags() []string { return append([]string{r.listing.Library}, r.listing.Tags...) }

func (l listing) find(file string) (e entry, found bool) {
	i := slices.IndexFunc(l.Entries, func(e entry) bool { return e.Name == file })
	if i < 0 {
		return entry{}, false
	}
	return l.Entries[i], true
}

// list reads the listing. A reference that names its file can do without one, as it must on a mirror with no API.
func (r *Repo) list() error {
	retrier := r.newRetrier()
	err := r.requestListing()
	for err != nil && retrier.Wait(r.ctx, err) {
		err = r.requestListing()
	}
	isMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case isMissing && r.File != "":
		return nil
	case isMissing:
		return fmt.Errorf("the hub has no repository %s with a revision %q: %w", r.Repo, r.Revision, fs.ErrNotExist)
	}
	return err
}

func (r *Repo) requestListing() error {
	const maxBytes = 64 << 20
	address := "/api/models/" + r.Repo
	if r.Revision != DefaultRevision {
		address += "/revision/" + url.PathEscape(r.Revision)
	}
	// blobs adds each file's size and checksum.
	response, err := r.client.get(r.ctx, address+"?blobs=true", http.Header{})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var l listing
	if err := json.NewDecoder(io.LimitReader(response.Body, maxBytes)).Decode(&l); err != nil {
		return fmt.Errorf("listing %s: %w", r.Repo, err)
	}
	if !sha1Pattern.MatchString(l.Commit) && !sha256Pattern.MatchString(l.Commit) {
		l.Commit = ""
	}
	r.listing = l
	return nil
}
