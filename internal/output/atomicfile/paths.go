package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Stdout is the path that stands for standard output.
const Stdout = "-"

// PartialName returns NAME.partial.EXT, which is an output's name until the output is complete.
func PartialName(path string) string {
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".partial" + extension
}

// Exists reports whether the name is in use, even by a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsStream reports whether the path leads to standard output, standard error, a pipe or a device. A stream is written
// in place, and cannot seek.
func IsStream(path string) bool {
	if path == Stdout {
		return true
	}
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	isSpecial := !info.IsDir() && !info.Mode().IsRegular()
	return isSpecial || standardStream(path) != nil
}

// standardStream returns os.Stdout or os.Stderr if the path is a link to it, such as /dev/stdout, and otherwise nil. It
// also finds a stream that the shell has redirected to a regular file.
func standardStream(path string) *os.File {
	link, err := os.Lstat(path)
	if err != nil || link.Mode()&fs.ModeSymlink == 0 {
		return nil
	}
	target, err := os.Stat(path)
	if err != nil {
		return nil
	}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil && os.SameFile(target, info) {
			return stream
		}
	}
	return nil
}

func isStandard(handle *os.File) bool { return handle == os.Stdout || handle == os.Stderr }

// WriteError names an output by the path that the user gave, in place of its partial name. It returns nil for nil.
func WriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// SizeOf returns an open file's size, or 0 if the size cannot be read.
func SizeOf(handle *os.File) int64 {
	info, err := handle.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}
