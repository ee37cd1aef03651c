package video

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/source"
)

var (
	// segmentName matches the names that a playlist gives its segments. No other file is ever removed.
	segmentName = regexp.MustCompile(`^[0-9a-f]{8}-\d+\.ts$`)
	// unsafeInURL matches what some players or servers would want escaped in a path, and others would not.
	unsafeInURL = regexp.MustCompile(`[^0-9A-Za-z_./-]`)
)

func stemOf(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// segmentFolder returns the folder of a playlist's segments, which is NAME.segments beside NAME.m3u8.
func segmentFolder(playlist string) string {
	stem := stemOf(playlist)
	if safe := unsafeInURL.ReplaceAllString(stem, "_"); safe != stem {
		stem = fmt.Sprintf("%s-%08x", safe, crc32.ChecksumIEEE([]byte(stem)))
	}
	return filepath.Join(filepath.Dir(playlist), stem+".segments")
}

// listedSegments returns the paths that a playlist names. It returns nil if the playlist cannot be read.
func listedSegments(playlist string) (paths []string) {
	text, _ := os.ReadFile(playlist)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			paths = append(paths, filepath.Join(filepath.Dir(playlist), line))
		}
	}
	return paths
}

func lacksSegments(playlist string) bool {
	return slices.ContainsFunc(listedSegments(playlist), func(path string) bool { return !atomicfile.Exists(path) })
}

// removeUnlistedSegments removes the segments that no playlist beside them names, such as those of a playlist that has
// been replaced. A partial playlist, a recording that was set aside and a user's copy all keep theirs.
func removeUnlistedSegments(playlist string) {
	folder := segmentFolder(playlist)
	unlisted := map[string]bool{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if segmentName.MatchString(entry.Name()) {
			unlisted[filepath.Join(folder, entry.Name())] = true
		}
	}
	keepListed := func(playlist string) {
		for _, path := range listedSegments(playlist) {
			delete(unlisted, path)
		}
	}
	keepListed(playlist)
	if len(unlisted) > 0 {
		siblings, _ := os.ReadDir(filepath.Dir(playlist))
		for _, sibling := range siblings {
			if path := filepath.Join(filepath.Dir(playlist), sibling.Name()); sibling.Type().IsRegular() && isPlaylist(path) {
				keepListed(path)
			}
		}
	}
	// A failure to remove leaves only litter. The folder itself goes only if it is empty.
	for path := range unlisted {
		_ = os.Remove(path)
	}
	_ = os.Remove(folder)
}

// checkSegments fails if an input is a segment that writing the playlists would remove.
func checkSegments(playlists []string, inputs []source.Input) error {
	for _, in := range inputs {
		path, err := filepath.EvalSymlinks(in.Path)
		if err != nil || !segmentName.MatchString(filepath.Base(path)) {
			continue
		}
		parent, _ := os.Stat(filepath.Dir(path))
		for _, playlist := range playlists {
			if folder, err := os.Stat(segmentFolder(playlist)); err == nil && os.SameFile(folder, parent) {
				return fmt.Errorf("the output %s would overwrite an input, its segment %s", playlist, in.Path)
			}
		}
	}
	return nil
}
