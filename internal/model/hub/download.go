package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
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
	listed, _ := r.listing.find(file)
	want := expect(listed, response)
	if !want.canTellEnd(response) {
		return errors.New("the server gives no size and no checksum, so a download that was cut would not be noticed")
	}

	part, err := os.OpenFile(local+partSuffix, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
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
	counter := &progressWriter{progress: r.progress, file: file, done: offset, total: cmp.Or(want.size, -1)}
	if want.size == 0 && response.ContentLength >= 0 {
		counter.total = offset + response.ContentLength
	}
	body := io.Reader(response.Body)
	if want.size > 0 { // one byte more shows that a body is too long, without letting it fill the disk
		body = io.LimitReader(body, want.size-offset+1)
	}
	if _, err := io.Copy(io.MultiWriter(part, counter), body); err != nil {
		return err
	}

	// A body with no declared length, or a range that a server has capped, ends early without an error.
	mayEndEarly := response.ContentLength < 0 || offset > 0
	if mayEndEarly && counter.done < want.size && checkStart(part) == nil {
		return web.ErrCutShort
	}
	if err := want.verify(part, counter.done); err != nil {
		if offset > 0 { // the damage may be in the part that an earlier attempt left
			return startAgain(local, err.Error())
		}
		return cmp.Or(os.Remove(local+partSuffix), os.Remove(local+etagSuffix), err)
	}
	if err := part.Sync(); err != nil {
		return err
	}
	return cmp.Or(os.Rename(local+partSuffix, local), os.Remove(local+etagSuffix))
}

// request asks for a file by its commit, so that a push in the meantime cannot mix two versions of a model.
func (r *Repo) request(file string, header http.Header) (*http.Response, error) {
	at := func(revision string) (*http.Response, error) {
		escaped := (&url.URL{Path: file}).EscapedPath()
		return r.client.get(r.ctx, "/"+r.Repo+"/resolve/"+url.PathEscape(revision)+"/"+escaped, header)
	}
	commit := r.listing.Commit
	response, err := at(cmp.Or(commit, r.Revision))
	if !errors.Is(err, fs.ErrNotExist) {
		return response, err
	}
	if _, isListed := r.listing.find(file); !isListed {
		if len(r.listing.Entries) == 0 && file == r.File {
			return nil, fmt.Errorf("%w, or %s has no revision %q", err, r.Repo, r.Revision)
		}
		return nil, err
	}
	// Some mirrors serve files only by the branch's name.
	response, err = at(r.Revision)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the hub lists the file, but does not serve it")
	}
	if served := hubHeader(response, "X-Repo-Commit"); served != "" && commit != "" && served != commit {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s has changed during the download: try again", r.Revision)
	}
	return response, err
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
	response, err = r.request(file, header)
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
