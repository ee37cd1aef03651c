package sink

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// spool holds an array that must wait for its turn in a file. It has no name, so it cannot be left behind.
type spool struct {
	*bufio.Writer
	file *os.File
}

func createSpool(beside string) (*spool, error) {
	temporary, err := os.CreateTemp(filepath.Dir(beside), ".vidinfer-*")
	if err != nil {
		return nil, err
	}
	return &spool{bufio.NewWriter(temporary), temporary}, os.Remove(temporary.Name())
}

func closeSpools(spools []*spool) {
	for _, s := range spools {
		if s != nil {
			_ = s.file.Close() // its contents are no longer wanted
		}
	}
}

func sizeOf(file *os.File) int64 {
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// drain reads a file from its start. With frees, it gives the disk back each piece that it has read, so that a copy
// needs hardly any more room than the original.
type drain struct {
	file   *os.File
	frees  bool
	offset int64
}

// drainPiece is a whole number of any file system's blocks.
const drainPiece = 64 << 10

func (d *drain) Read(p []byte) (int, error) {
	n, err := d.file.ReadAt(p[:min(len(p), drainPiece)], d.offset)
	from, to := d.offset/drainPiece*drainPiece, (d.offset+int64(n))/drainPiece*drainPiece
	d.offset += int64(n)
	if d.frees && to > from {
		// Where this is not supported, the copy fails if it needs the room.
		_ = unix.Fallocate(int(d.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, from, to-from)
	}
	return n, err
}

// makeRoom readies a file for the spools to be moved into it. While the disk or the limit on a file's size does not allow
// that, it drops rows from the end. cut truncates the file and the spools to so many rows, and returns the size that the
// whole will have. tight says that the spools must be drained with frees, and full is why rows were dropped.
func makeRoom(handle *os.File, rows int, cut func(rows int) int64) (kept int, tight bool, full error) {
	const margin = 4 * drainPiece
	reserve := func(from, bytes int64) error {
		err := unix.Fallocate(int(handle.Fd()), unix.FALLOC_FL_KEEP_SIZE, from, bytes)
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			return err
		}
		return nil
	}
	for ; rows > 0; rows -= 1 + rows/256 {
		total, size := cut(rows), sizeOf(handle)
		err := cmp.Or(handle.Truncate(total), handle.Truncate(size))
		if tight = err == nil && reserve(size, total-size) != nil; tight {
			// A reservation that fails may keep what it got.
			err = cmp.Or(handle.Truncate(size), reserve(size, min(total-size, margin)))
		}
		if err == nil {
			return rows, tight, full
		}
		full = cmp.Or(full, err)
	}
	cut(0)
	return 0, false, full
}
