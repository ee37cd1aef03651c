package hub

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
)

// expectation is what the hub says that a file holds. A field is zero where the hub does not say.
type expectation struct {
	size           int64
	sha256, blobID string
}

// expect takes the listing's word first. For a large file, the hub also sends the size and the SHA-256 with its
// redirect to the storage server. That server's own ETag may be another hash, and is not used.
func expect(listed entry, response *http.Response) expectation {
	want := expectation{size: listed.Size}
	if want.size == 0 {
		want.size, _ = strconv.ParseInt(hubHeader(response, "X-Linked-Size"), 10, 64) // 0 if there is none
	}
	if want.size == 0 {
		_, total, _ := strings.Cut(response.Header.Get("Content-Range"), "/")
		want.size, _ = strconv.ParseInt(total, 10, 64)
	}
	linked := strings.Trim(strings.TrimPrefix(hubHeader(response, "X-Linked-Etag"), "W/"), `"`)
	switch {
	case listed.LFS != nil && sha256Pattern.MatchString(listed.LFS.SHA256):
		want.sha256 = listed.LFS.SHA256
	case sha256Pattern.MatchString(linked):
		want.sha256 = linked
	case listed.LFS == nil && sha1Pattern.MatchString(listed.BlobID):
		want.blobID = listed.BlobID
	}
	return want
}

// hubHeader looks for a header in a response, and then back through the redirects that led to it.
func hubHeader(response *http.Response, name string) string {
	for ; response != nil; response = response.Request.Response {
		if value := response.Header.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// canTellEnd reports whether a connection that closes early would be noticed.
func (want expectation) canTellEnd(response *http.Response) bool {
	isFramed := response.ContentLength >= 0 || slices.Contains(response.TransferEncoding, "chunked")
	return isFramed || response.ProtoMajor > 1 || want != expectation{}
}

// verify checks a downloaded file of the given size.
func (want expectation) verify(file *os.File, size int64) error {
	if err := checkStart(file); err != nil {
		return err
	}
	if want.size != 0 && size != want.size {
		return fmt.Errorf("it has %d bytes, and the hub gives its size as %d", size, want.size)
	}
	var digest hash.Hash
	var kind string
	switch {
	case want.sha256 != "":
		digest, kind = sha256.New(), "SHA-256"
	case want.blobID != "":
		digest, kind = sha1.New(), "git hash"
		_, _ = fmt.Fprintf(digest, "blob %d\x00", size) // a hash never fails
	case size == 0:
		return errors.New("the answer is empty")
	default:
		return nil
	}
	if _, err := io.Copy(digest, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != cmp.Or(want.sha256, want.blobID) {
		return fmt.Errorf("its %s is not the one that the hub gives", kind)
	}
	return nil
}

// checkStart recognises what proxies and mirrors send in place of a file, whatever type they declare for it.
func checkStart(file *os.File) error {
	start := make([]byte, 512)
	n, _ := file.ReadAt(start, 0) // the file may be shorter
	start = bytes.ToLower(bytes.TrimLeft(start[:n], "\ufeff \t\r\n"))
	switch {
	case bytes.HasPrefix(start, []byte("<!doctype html")), bytes.HasPrefix(start, []byte("<html")):
		return errWebPage
	case bytes.HasPrefix(start, []byte("version https://git-lfs")):
		return errors.New("the answer is a Git LFS pointer, and not the file itself")
	}
	return nil
}
