package cl

import (
	"crypto/sha256"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// cacheEntry is the path of a compiled program: its SHA-256, then its bytes. The cache only saves time, so a
// missing, unwritable or damaged one is no error.
type cacheEntry string

func cacheEntryFor(key ...string) cacheEntry { return cacheEntry(cache.Path("kernels", key...)) }

// load checks the digest because drivers crash on damaged binaries rather than refuse them.
func (e cacheEntry) load() []byte {
	stored, err := os.ReadFile(string(e))
	if err != nil || len(stored) < sha256.Size || sha256.Sum256(stored[sha256.Size:]) != [sha256.Size]byte(stored) {
		return nil
	}
	return stored[sha256.Size:]
}

func (e cacheEntry) store(binary []byte) {
	if len(binary) > 0 {
		digest := sha256.Sum256(binary)
		_ = cache.Write(string(e), slices.Concat(digest[:], binary))
	}
}
