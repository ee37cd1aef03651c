package cl

import (
	"crypto/sha256"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// cacheEntry is the path of a file in the kernel cache. The file holds a SHA-256 digest, and then the compiled program.
// The cache only saves time, so a missing, unwritable or damaged file is not an error.
type cacheEntry string

func cacheEntryFor(key ...string) cacheEntry { return cacheEntry(cache.Path("kernels", key...)) }

// load returns the compiled program, or nil. It checks the digest, because drivers crash on a damaged binary rather
// than refuse it.
func (e cacheEntry) load() []byte {
	stored, err := os.ReadFile(string(e))
	if err != nil || len(stored) < sha256.Size {
		return nil
	}
	digest, binary := [sha256.Size]byte(stored), stored[sha256.Size:]
	if sha256.Sum256(binary) != digest {
		return nil
	}
	return binary
}

func (e cacheEntry) store(binary []byte) {
	if len(binary) > 0 {
		digest := sha256.Sum256(binary)
		_ = cache.Write(string(e), slices.Concat(digest[:], binary))
	}
}
