package avio

import (
	"io"
	"sync"
	"syscall"
)

// seekingReader gives random access to a caller's reader, one read at a time.
type seekingReader struct {
	mu     sync.Mutex
	reader io.ReadSeeker
	start  int64
}

func (s *seekingReader) ReadAt(p []byte, offset int64) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.reader.Seek(s.start+offset, io.SeekStart); err != nil {
		return 0, err
	}
	for n := 0; ; {
		more, err := readSome(s.reader, p[n:])
		n += more
		if err != nil || n == len(p) {
			return n, err
		}
	}
}

// readSome returns at least one byte or an error. A plain Read may return neither.
func readSome(reader io.Reader, p []byte) (int, error) {
	const maxEmptyReads = 100
	for range maxEmptyReads {
		if n, err := reader.Read(p); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// cursor is one connection's read position in a local input.
type cursor struct {
	random   io.ReaderAt
	size     func() int64
	position int64
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.random.ReadAt(p, c.position)
	c.position += int64(n)
	return n, err
}

func (c *cursor) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += c.position
	case io.SeekEnd:
		offset += c.size()
	}
	if offset < 0 {
		return 0, syscall.EINVAL
	}
	c.position = offset
	return offset, nil
}
