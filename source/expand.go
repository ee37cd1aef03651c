package source

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// Inputs turns files, URLs, "-", folders and "@LIST" files into inputs.
//
// A folder gives its videos and images, recursively and in natural order (f2 before f10), without hidden files. A list
// has an input on each line. The line is a plain path, a path followed by labels, a row of a table with a header, or a
// JSON object with "input" and any of "name", "start", "end", "roi", "lines", "zones" and "classes". A leading ~ is the
// home folder.
//
// A problem, such as an empty folder or a bad line, becomes an input that fails to open. The problem is then reported,
// and the other inputs still run.
func Inputs(paths ...string) []Input { return expandAll(avio.MediaExtension, paths) }

// RawInputs is [Inputs] for headerless frames. In a folder it takes the files that end in .yuv, .raw or .bin, or in the
// name of a pixel format, such as .nv12.
func RawInputs(paths ...string) []Input { return expandAll(avio.RawExtension, paths) }

func expandAll(wanted *regexp.Regexp, paths []string) []Input {
	var inputs []Input
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && strings.HasPrefix(path, "@") {
			inputs = append(inputs, readList(path[1:], wanted)...)
		} else {
			inputs = append(inputs, expand(Input{Path: path}, wanted)...)
		}
	}
	return inputs
}

// expand resolves ~ and a file: URL in an input's path. If the path is a folder, expand returns the files in it whose
// names match wanted.
func expand(in Input, wanted *regexp.Regexp) []Input {
	in.Path = expandHome(in.Path)
	if address, err := url.Parse(in.Path); err == nil && address.Scheme == "file" && in.IsURL() {
		in.Name = in.Source()
		in.Path = address.Path
	}
	if info, err := os.Stat(in.Path); in.Path == "-" || err != nil || !info.IsDir() {
		return []Input{in}
	}
	return expandFolder(in, wanted)
}

func expandFolder(in Input, wanted *regexp.Regexp) []Input {
	var inputs []Input
	// The trailing separator makes the walk follow a folder that is itself a link.
	root := in.Path + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && strings.HasPrefix(entry.Name(), ".")
		isFileOrLink := err == nil && entry.Type()&^fs.ModeSymlink == 0
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case err != nil:
			inputs = append(inputs, Input{Path: path, err: err})
		case !hidden && isFileOrLink && wanted.MatchString(path):
			found := in
			found.Path, found.Folder = path, in.Path
			if in.Name != "" {
				inside, _ := filepath.Rel(in.Path, path)
				found.Name = filepath.Join(in.Name, inside)
			}
			inputs = append(inputs, found)
		}
		return nil
	})
	if len(inputs) == 0 {
		in.err = errors.New("the folder holds no video or image")
		return []Input{in}
	}
	slices.SortFunc(inputs, func(a, b Input) int { return compareNaturally(a.Path, b.Path) })
	return inputs
}
