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

// sampleBytes is the size of each of a witness's samples.
const sampleBytes = 64 << 10

// Witness remembers a file's first bytes and those last read, to tell whether a later answer is of the same file. Servers
// behind one name may each have their own ETag for it, and some give the present as its Last-Modified.
type Witness struct {
	mu sync.Mutex
	// versions holds those that have proved to be of the same bytes as the first.
	versions []string
	size     int64
	head     []byte
	// recent ends at recentEnd.
	recent    []byte
	recentEnd int64
}

// note is shown the bytes that have been read at a position.
func (w *Witness) note(at int64, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at == int64(len(w.head)) {
		w.head = append(w.head, data[:min(len(data), sampleBytes-len(w.head))]...)
	}
	if at != w.recentEnd {
		w.recent = w.recent[:0]
	}
	w.recent, w.recentEnd = append(w.recent, data...), at+int64(len(data))
	if len(w.recent) > 2*sampleBytes {
		w.recent = w.recent[:copy(w.recent, w.recent[len(w.recent)-sampleBytes:])]
	}
}

// versionOf returns the first version that the witness saw, unless an answer to a file's request is of other bytes.
func (w *Witness) versionOf(f *File, header http.Header, size int64) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	version := ""
	if tag := cmp.Or(header.Get("ETag"), header.Get("Last-Modified")); tag != "" || size >= 0 {
		version = fmt.Sprintf("%d bytes, %s", size, tag)
	}
	switch {
	case slices.Contains(w.versions, version):
	case w.versions != nil && size == w.size && size >= 0 && w.isOnServer(f, 0, w.head) && w.isOnServer(f, w.recentStart(), w.recent):
		const maxServers = 64
		w.versions = append(w.versions[:min(len(w.versions), maxServers)], version)
	default:
		w.versions, w.size, w.head, w.recent, w.recentEnd = []string{version}, size, nil, nil, 0
	}
	return w.versions[0]
}

func (w *Witness) recentStart() int64 { return w.recentEnd - int64(len(w.recent)) }

func (w *Witness) isOnServer(f *File, at int64, sample []byte) bool {
	if len(sample) == 0 {
		return true
	}
	part, err := f.client.Open(f.ctx, Request{URL: f.request.URL, From: at, To: at + int64(len(sample)), Reached: true})
	if err != nil {
		return false
	}
	defer func() { _ = part.Close() }() // it was only read
	return startsWith(part, sample)
}

// isRepeatedBy reads a body from its start to the position that the last read ended at.
func (w *Witness) isRepeatedBy(body io.Reader, position int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	head := w.head[:min(int64(len(w.head)), w.recentStart())]
	if position != w.recentEnd || !startsWith(body, head) {
		return false
	}
	_, err := io.CopyN(io.Discard, body, w.recentStart()-int64(len(head)))
	return err == nil && startsWith(body, w.recent)
}

// startsWith stops at the first difference, since a camera's bytes are slow in coming.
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
