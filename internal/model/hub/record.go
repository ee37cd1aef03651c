package hub

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// record says that everything that a reference needs has been downloaded. It is written last, and atomically.
type record struct {
	// Snapshot is the name of the commit's folder, and File is the main file's path inside that folder.
	Snapshot string `json:"snapshot"`
	File     string `json:"file"`
	// Sizes has an entry for each file of the download.
	Sizes map[string]int64 `json:"sizes"`
}

// recordPath hashes the reference, whose revision and file may be too long for a file's name.
func recordPath(root string, reference Reference) string {
	key := sha256.Sum256([]byte(reference.Revision + "\x00" + reference.File))
	return filepath.Join(root, fmt.Sprintf(".complete-%x", key[:16]))
}

// readRecord returns a reference's record, and whether the cache still has all of the record's files.
func readRecord(root string, reference Reference) (r record, isComplete bool) {
	text, err := os.ReadFile(recordPath(root, reference))
	if err != nil || json.Unmarshal(text, &r) != nil {
		return record{}, false
	}
	return r, len(r.Sizes) > 0 && len(r.damaged(root)) == 0
}

// damaged returns the paths of the files that have since been deleted or cut, as by a copy that was interrupted.
func (r record) damaged(root string) (paths []string) {
	for file, size := range r.Sizes {
		path := filepath.Join(root, r.Snapshot, file)
		if info, err := os.Stat(path); err != nil || info.Size() != size {
			paths = append(paths, path)
		}
	}
	return paths
}

// write leaves a complete record as it is, so that one download does not change the model behind another reference.
func (r record) write(root string, reference Reference) error {
	if _, isComplete := readRecord(root, reference); isComplete {
		return nil
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return cache.Write(recordPath(root, reference), text)
}
