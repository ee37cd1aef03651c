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

// Path names the file for a key, or is empty if there is no cache.
func Path(kind string, key ...string) string {
	folder, err := Own(kind)
	if err != nil {
		return ""
	}
	return filepath.Join(folder, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(key, "\x00")))))
}

// PathFor is Path for something made from a file, whose extension it keeps. The name changes whenever the file does.
func PathFor(kind, file string, key ...string) string {
	var stat unix.Stat_t
	if unix.Stat(file, &stat) != nil {
		return ""
	}
	// Unlike the time of modification, that of the last change cannot be set back.
	path := Path(kind, append(key, fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim))...)
	if path == "" {
		return ""
	}
	return path + filepath.Ext(file)
}

// Write stores a file whole or not at all.
func Write(path string, data []byte) error {
	if path == "" {
		return errors.New("the cache folder cannot be made: set XDG_CACHE_HOME to one that can be written")
	}
	return renameio.WriteFile(path, data, 0o600)
}

// Has reports whether a file is there.
func Has(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
