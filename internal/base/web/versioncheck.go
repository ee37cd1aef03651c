package web

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

// sampleBytes is the size of the samples that a VersionCheck keeps.
const sampleBytes = 64 << 10

// VersionCheck tells whether two responses are for the same version of a file. ETag and Last-Modified are not enough:
// servers behind one name may each have their own ETag, and some give the current time as Last-Modified. So a
// VersionCheck keeps the file's first bytes and the bytes that were read last, and compares them with the server's.
type VersionCheck struct {
	mu sync.Mutex
	// versions lists the validators that have proved to name the same bytes as versions[0].
	versions []string
	size     int64
	// head is the start of the file.
	head []byte
	// recent holds the bytes that were read last. They end at the offset recentEnd.
	recent    []byte
	recentEnd int64
}

// record updates the samples with bytes that were read at an offset.
func (w *VersionCheck) record(at int64, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at == int64(len(w.head)) {
		w.head = append(w.head, data[:min(len(data), sampleBytes-len(w.head))]...)
	}
	if at != w.recentEnd {
		w.recent = w.recent[:0]
	}
	w.recent = append(w.recent, data...)
	w.recentEnd = at + int64(len(data))
	if len(w.recent) > 2*sampleBytes {
		w.recent = slices.Delete(w.recent, 0, len(w.recent)-sampleBytes)
	}
}

// versionOf names the version of the file that a response holds. Responses with the same bytes all get the first such
// response's version. A response with other bytes starts the check afresh.
func (w *VersionCheck) versionOf(f *File, header http.Header, size int64) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	version := ""
	if tag := cmp.Or(header.Get("ETag"), header.Get("Last-Modified")); tag != "" || size >= 0 {
		version = fmt.Sprintf("%d bytes, %s", size, tag)
	}
	if slices.Contains(w.versions, version) {
		return w.versions[0]
	}
	isSameSize := w.versions != nil && size >= 0 && size == w.size
	if isSameSize && w.serverHas(f, 0, w.head) && w.serverHas(f, w.recentStart(), w.recent) {
		const maxServers = 64
		w.versions = append(w.versions[:min(len(w.versions), maxServers)], version)
		return w.versions[0]
	}
	w.versions = []string{version}
	w.size = size
	w.head, w.recent = nil, nil
	w.recentEnd = 0
	return version
}

func (w *VersionCheck) recentStart() int64 { return w.recentEnd - int64(len(w.recent)) }

// serverHas downloads the range that a sample came from, and reports whether the bytes are the same.
func (w *VersionCheck) serverHas(f *File, at int64, sample []byte) bool {
	if len(sample) == 0 {
		return true
	}
	part, err := f.client.Open(f.ctx, Request{URL: f.request.URL, From: at, To: at + int64(len(sample)), Reached: true})
	if err != nil {
		return false
	}
	defer func() { _ = part.Close() }() // the part was only read
	return startsWith(part, sample)
}

// isRepeatedBy consumes a new body up to the position where the last read ended, and reports whether the body matched
// the samples.
func (w *VersionCheck) isRepeatedBy(body io.Reader, position int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	head := w.head[:min(int64(len(w.head)), w.recentStart())]
	if position != w.recentEnd || !startsWith(body, head) {
		return false
	}
	_, err := io.CopyN(io.Discard, body, w.recentStart()-int64(len(head)))
	return err == nil && startsWith(body, w.recent)
}

// startsWith compares in small steps and stops at the first difference, because a camera's bytes arrive slowly.
func startsWith(body io.Reader, want []byte) bool {
	const step = 1 << 10
	got := make([]byte, step)
	for piece := range slices.Chunk(want, step) {
		if _, err := io.ReadFull(body, got[:len(piece)]); err != nil || !bytes.Equal(got[:len(piece)], piece) {
			return false
		}
	}
	return true
}
