package hub

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// download goes on from what an earlier try left, if the file on the hub is still the same.
func (r *Repo) download(file, local string) (err error) {
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	partPath, tagPath, header := local+".part", local+".etag", http.Header{}
	tag, _ := os.ReadFile(tagPath)
	var have int64
	if info, err := os.Stat(partPath); err == nil && len(tag) > 0 {
		have = info.Size()
		header.Set("Range", fmt.Sprintf("bytes=%d-", have))
		header.Set("If-Range", string(tag))
	}
	startAgain := func(why string) error {
		return cmp.Or(os.Remove(partPath), fmt.Errorf("%w: %s", web.ErrCutShort, why))
	}
	got, err := r.get("/"+r.name+"/resolve/main/"+file, header)
	if web.Status(err) == http.StatusRequestedRangeNotSatisfiable {
		return startAgain("the server cannot resume it")
	}
	if err != nil {
		return err
	}
	defer func() { _ = got.Body.Close() }()
	switch {
	case got.StatusCode == http.StatusOK:
		have = 0
	case got.Header.Get("ETag") != string(tag) || !strings.HasPrefix(got.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)):
		return startAgain("the server cannot resume it")
	}

	part, err := os.OpenFile(partPath, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = part.Close() }()
	// Reading what is there to its end also puts the file where the rest goes.
	digest, count := sha256.New(), &counter{r, file, have, -1}
	if got.ContentLength >= 0 {
		count.total = have + got.ContentLength
	}
	if err := cmp.Or(part.Truncate(have), os.WriteFile(tagPath, []byte(got.Header.Get("ETag")), 0o644)); err != nil {
		return err
	}
	if _, err := io.Copy(digest, part); err != nil {
		return err
	}
	if _, err := io.Copy(io.MultiWriter(part, digest, count), got.Body); err != nil {
		return err
	}
	if want := linkedDigest(got); want != "" && want != fmt.Sprintf("%x", digest.Sum(nil)) {
		if have > 0 { // the earlier part may be the bad one
			return startAgain("its SHA-256 is not the one that the hub gives")
		}
		return cmp.Or(os.Remove(partPath), errors.New("its SHA-256 is not the one that the hub gives"))
	}
	if err := part.Sync(); err != nil {
		return err
	}
	return cmp.Or(os.Rename(partPath, local), os.Remove(tagPath))
}

// linkedDigest finds the SHA-256 that the hub sends for a large file, with its redirect to the file's storage.
func linkedDigest(response *http.Response) string {
	for ; response != nil; response = response.Request.Response {
		if tag := strings.Trim(response.Header.Get("X-Linked-Etag"), `"`); len(tag) == 2*sha256.Size {
			return tag
		}
	}
	return ""
}

type counter struct {
	repo        *Repo
	file        string
	done, total int64
}

func (c *counter) Write(p []byte) (int, error) {
	if c.done += int64(len(p)); c.repo.progress != nil {
		c.repo.progress(c.file, c.done, c.total)
	}
	return len(p), nil
}
