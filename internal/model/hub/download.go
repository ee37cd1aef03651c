package hub

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/web"
)

// While a download is incomplete, its bytes and its ETag are in files with these suffixes.
const partSuffix, etagSuffix = ".part", ".etag"

// download makes one attempt at a file. It resumes what an earlier attempt left, if the file on the hub is unchanged.
func (r *Repo) download(file, local string) error {
	if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
		return err
	}
	response, offset, err := r.requestRest(file, local)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	part, err := os.OpenFile(local+partSuffix, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = part.Close() }()
	if err := part.Truncate(offset); err != nil {
		return err
	}
	if err := os.WriteFile(local+etagSuffix, []byte(response.Header.Get("ETag")), 0o644); err != nil {
		return err
	}
	// Hashing the bytes that are there already also moves the file's position to where the rest goes.
	digest := sha256.New()
	if _, err := io.Copy(digest, part); err != nil {
		return err
	}
	counter := &progressWriter{progress: r.progress, file: file, done: offset, total: -1}
	if response.ContentLength >= 0 {
		counter.total = offset + response.ContentLength
	}
	if _, err := io.Copy(io.MultiWriter(part, digest, counter), response.Body); err != nil {
		return err
	}

	if want := linkedDigest(response); want != "" && want != hex.EncodeToString(digest.Sum(nil)) {
		const mismatch = "its SHA-256 is not the one that the hub gives"
		if offset > 0 { // the damage may be in the part that an earlier attempt left
			return startAgain(local, mismatch)
		}
		return cmp.Or(os.Remove(local+partSuffix), errors.New(mismatch))
	}
	if err := part.Sync(); err != nil {
		return err
	}
	return cmp.Or(os.Rename(local+partSuffix, local), os.Remove(local+etagSuffix))
}

// requestRest asks for the bytes of a file that the partial download lacks. offset is where the response's body starts
// in the file. It is 0 if the server sends the whole file.
func (r *Repo) requestRest(file, local string) (response *http.Response, offset int64, err error) {
	const cannotResume = "the server cannot resume it"
	header := http.Header{}
	etag, _ := os.ReadFile(local + etagSuffix) // without an ETag, the download starts afresh
	if part, err := os.Stat(local + partSuffix); err == nil && len(etag) > 0 {
		offset = part.Size()
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		header.Set("If-Range", string(etag))
	}
	response, err = r.get("/"+r.name+"/resolve/main/"+file, header)
	if web.Status(err) == http.StatusRequestedRangeNotSatisfiable {
		return nil, 0, startAgain(local, cannotResume)
	}
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode == http.StatusOK {
		return response, 0, nil
	}
	isSameFile := response.Header.Get("ETag") == string(etag)
	startsAtOffset := strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset))
	if !isSameFile || !startsAtOffset {
		_ = response.Body.Close()
		return nil, 0, startAgain(local, cannotResume)
	}
	return response, offset, nil
}

// startAgain removes a partial download, and returns an error that lets the caller retry.
func startAgain(local, reason string) error {
	if err := os.Remove(local + partSuffix); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s", web.ErrCutShort, reason)
}

// linkedDigest returns a file's SHA-256, or "". For a large file, the hub sends the digest in its redirect to the
// storage server, so the search goes back through the redirects.
func linkedDigest(response *http.Response) string {
	for ; response != nil; response = response.Request.Response {
		if tag := strings.Trim(response.Header.Get("X-Linked-Etag"), `"`); len(tag) == 2*sha256.Size {
			return tag
		}
	}
	return ""
}

// progressWriter reports the count of the bytes that are written to it.
type progressWriter struct {
	// progress may be nil.
	progress    Progress
	file        string
	done, total int64
}

func (w *progressWriter) Write(p []byte) (int, error) {
	w.done += int64(len(p))
	if w.progress != nil {
		w.progress(w.file, w.done, w.total)
	}
	return len(p), nil
}
