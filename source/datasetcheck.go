package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var numberedPath = regexp.MustCompile(`%\d*d`)

// check returns an error for a folder or a list that failed, since going on would leave out any number of videos. A
// single video that is missing becomes an input that fails to open. So does an unreadable folder inside another, such
// as lost+found.
func (l lister) check(found listed) (Input, error) {
	in := found.Input
	if in.err != nil && in.Folder == "" {
		return in, fmt.Errorf("%s: %w", in.Source(), in.err)
	}
	if in.Folder != "" || in.Path == "-" || in.IsURL() || numberedPath.MatchString(in.Path) {
		return in, nil
	}
	_, err := os.Stat(in.Path)
	missing, isMissing := errors.AsType[*fs.PathError](err)
	if !isMissing {
		return in, nil
	}
	in.err = missing.Err
	switch {
	case found.row == nil && isGlob(in.Path):
		return in, fmt.Errorf("%s: %w: patterns are not expanded, so give the files or their folder", in.Path, in.err)
	case l.wanted.MatchString(in.Path):
		return in, nil
	case found.row != nil:
		return in, fmt.Errorf("%s, line %d: %s: %w", found.row.list, found.row.number, in.Path, in.err)
	}
	return in, fmt.Errorf("%s: %w", in.Path, in.err)
}

// isGlob takes brackets for a pattern only if files match it, since the names of downloads often have brackets.
func isGlob(path string) bool {
	matches, _ := filepath.Glob(path) // a malformed pattern matches nothing
	return matches != nil || strings.Contains(path, "*")
}

// checkSomeExist refuses a list or a dataset of which nothing can be read, as happens with a wrong root.
func checkSomeExist(videos []DatasetVideo) error {
	switch {
	case len(videos) == 0:
		return errors.New("a dataset needs at least one path")
	case slices.ContainsFunc(videos, func(video DatasetVideo) bool { return video.err == nil }):
		return nil
	}
	return fmt.Errorf("no video was found: %s: %w", videos[0].Source(), videos[0].err)
}
