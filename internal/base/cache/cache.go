// Package cache places files in the user's cache folder.
package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Path returns the path of the cache file for a key, or "" if there is no usable cache folder.
func Path(kind string, key ...string) string {
	folder, err := Own(kind)
	if err != nil {
		return ""
	}
	return filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(key, "\x00")))))
}

// PathFor is like [Path], for a cache file that is derived from another file. The path has the same extension as the
// other file, and changes whenever that file does.
func PathFor(kind, file string, key ...string) string {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return ""
	}
	// The key includes ctime, which unlike mtime cannot be set back.
	path := Path(kind, append(key, fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim))...)
	if path == "" {
		return ""
	}
	return path + filepath.Ext(file)
}

// Write stores a file atomically. The path may be the "" that [Path] returned, which is an error.
func Write(path string, data []byte) error {
	if path == "" {
		return errors.New("the cache folder cannot be made: set XDG_CACHE_HOME to one that can be written")
	}
	return renameio.WriteFile(path, data, 0o600)
}

// Has reports whether a file exists.
func Has(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
