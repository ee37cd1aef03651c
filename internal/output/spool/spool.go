// Package spool holds arrays in temporary files until their turn comes in an output, and then moves them there, even
// when the disk is nearly full.
package spool

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

// Spool is a buffered temporary file. It has no name, so a crash cannot leave it behind.
type Spool struct {
	*bufio.Writer
	Handle *os.File
}

// Set is the spools of one output.
type Set []Spool

// Create makes spools on the file system of the output's folder. [Set.Close] must follow.
func Create(output string, count int) (Set, error) {
	var set Set
	for range count {
		handle, err := os.CreateTemp(filepath.Dir(output), ".vidinfer-*")
		if err != nil {
			set.Close()
			return nil, err
		}
		set = append(set, Spool{bufio.NewWriter(handle), handle})
		if err := os.Remove(handle.Name()); err != nil {
			set.Close()
			return nil, err
		}
	}
	return set, nil
}

// Flush flushes every spool, and returns the first error.
func (set Set) Flush() (err error) {
	for _, s := range set {
		err = cmp.Or(err, s.Flush())
	}
	return err
}

// Close frees the spools.
func (set Set) Close() {
	for _, s := range set {
		_ = s.Handle.Close() // the contents are no longer wanted
	}
}

// chunkSize is a whole number of blocks on any file system.
const chunkSize = 64 << 10

// NewReader reads a file from its start. With punchHoles it frees the disk space of each chunk that it has read, so
// that copying the file needs hardly any more space than the file had.
func NewReader(handle *os.File, punchHoles bool) io.Reader {
	return &reader{handle: handle, punchHoles: punchHoles}
}

type reader struct {
	handle     *os.File
	punchHoles bool
	offset     int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.handle.ReadAt(p[:min(len(p), chunkSize)], r.offset)
	from := r.offset / chunkSize * chunkSize
	r.offset += int64(n)
	to := r.offset / chunkSize * chunkSize
	if r.punchHoles && to > from {
		// On a file system that cannot punch holes, the copy fails only if it needs the space.
		_ = unix.Fallocate(int(r.handle.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, from, to-from)
	}
	return n, err
}

// MakeRoom prepares an output for spools to be appended to it. While the free space or the limit on file size is too
// small, it drops rows from the end. truncate must cut the output and the spools to a number of rows, and return the
// size that the complete output will then have.
//
// MakeRoom returns the number of rows kept, whether the spools must be read with punchHoles, and the error that made it
// drop rows, if it dropped any.
func MakeRoom(output *os.File, rows int, truncate func(rows int) int64) (kept int, punchHoles bool, full error) {
	for ; rows > 0; rows -= 1 + rows/256 {
		punchHoles, err := reserveFor(output, truncate(rows))
		if err == nil {
			return rows, punchHoles, full
		}
		full = cmp.Or(full, err)
	}
	truncate(0)
	return 0, false, full
}

// reserveFor reserves the space that a file needs to grow to a final size. If the disk lacks that space, it reserves
// only the margin that a copy with punchHoles needs.
func reserveFor(output *os.File, finalSize int64) (punchHoles bool, err error) {
	const margin = 4 * chunkSize
	size := atomicfile.SizeOf(output)
	// Growing the file and shrinking it again tests the limit on file size.
	if err := cmp.Or(output.Truncate(finalSize), output.Truncate(size)); err != nil {
		return false, err
	}
	if allocate(output, size, finalSize-size) == nil {
		return false, nil
	}
	// A failed allocation may keep the blocks that it got, and truncating frees them.
	if err := output.Truncate(size); err != nil {
		return false, err
	}
	return true, allocate(output, size, min(finalSize-size, margin))
}

// allocate fails only for lack of space. A file system that cannot reserve space counts as having enough.
func allocate(output *os.File, offset, bytes int64) error {
	err := unix.Fallocate(int(output.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, bytes)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return err
	}
	return nil
}
