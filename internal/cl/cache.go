package cl

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// cacheEntry is the path of a compiled program: its SHA-256, then its bytes. The cache only saves time, so a
// missing, unwritable or damaged one is no error.
type cacheEntry string

func cacheEntryFor(key ...string) cacheEntry {
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(key, "\x00"))))
	return cacheEntry(filepath.Join(folder, "vidinfer", "kernels", name))
}

// load checks the digest because drivers crash on damaged binaries rather than refuse them.
func (e cacheEntry) load() []byte {
	stored, err := os.ReadFile(string(e))
	if err != nil || len(stored) < sha256.Size || sha256.Sum256(stored[sha256.Size:]) != [sha256.Size]byte(stored) {
		return nil
	}
	return stored[sha256.Size:]
}

func (e cacheEntry) store(binary []byte) {
	if e != "" && len(binary) > 0 && os.MkdirAll(filepath.Dir(string(e)), 0o700) == nil {
		digest := sha256.Sum256(binary)
		_ = renameio.WriteFile(string(e), slices.Concat(digest[:], binary), 0o600)
	}
}
