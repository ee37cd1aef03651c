package avio

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
)

// namedPipe opens at the first read, since opening blocks until there is a writer.
type namedPipe struct {
	path string
	file *os.File
}

func (f *namedPipe) Read(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = os.Open(f.path); err != nil {
			return 0, err
		}
	}
	return f.file.Read(p)
}

// locatePipe reads from a goroutine of its own, so that cancelling need not wait for a Read to return.
func locatePipe(ctx context.Context, from io.Reader) (*Location, error) {
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, from)
		in.CloseWithError(err)
		if named, ours := from.(*namedPipe); ours && named.file != nil {
			_ = named.file.Close()
		}
	}()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	l := &Location{pipe: out}
	l.cleanup = append(l.cleanup, func() {
		stop()
		_ = out.Close()
	})
	if err := l.spoolIfIndexIsLast(); err != nil {
		l.Close()
		return nil, fmt.Errorf("copying an MP4 with its index last to a temporary file: %w", err)
	}
	return l, nil
}

// spoolIfIndexIsLast copies the pipe to a temporary file if it holds an MP4 whose moov box follows its mdat box. Most
// MP4 files are saved that way, and cannot be read without seeking.
func (l *Location) spoolIfIndexIsLast() error {
	var head bytes.Buffer
	indexIsLast := dataBeforeIndex(io.TeeReader(l.pipe, &head))
	whole := io.MultiReader(&head, l.pipe)
	if !indexIsLast {
		l.pipe = whole
		return nil
	}
	file, err := os.CreateTemp("", "vidinfer-*.mp4")
	if err != nil {
		return err
	}
	l.useFile(file)
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	_, err = io.Copy(file, whole)
	return err
}

// dataBeforeIndex reads the first boxes of an MP4, and reports whether mdat comes before moov.
func dataBeforeIndex(r io.Reader) bool {
	const headerBytes, maxBoxes, maxBoxBytes = 8, 16, 4 << 20
	for range maxBoxes {
		var header [headerBytes]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return false
		}
		size := int64(binary.BigEndian.Uint32(header[:]))
		switch string(header[4:]) {
		case "mdat":
			return true
		case "ftyp", "free", "skip", "wide", "uuid", "pnot":
			if _, err := io.CopyN(io.Discard, r, min(size, maxBoxBytes)-headerBytes); err != nil {
				return false
			}
		default:
			return false
		}
	}
	return false
}
