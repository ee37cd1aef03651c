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

var errEmptyFolder = errors.New("the folder holds no video or image")

// Inputs turns files, URLs, "-", folders and "@LIST" files into inputs.
//
// A folder gives its videos and images, recursively and in natural order (f2 before f10), without hidden files. A list
// has an input on each line. The line is a plain path, a path followed by labels, a row of a table with a header, or a
// JSON object with "input" and any of "name", "start", "end", "roi", "lines", "zones", "classes" and "label". A leading
// ~ is the home folder. Only a [Dataset] reads labels.
//
// A problem, such as an empty folder or a bad line, becomes an input that fails to open. The problem is then reported,
// and the other inputs still run.
func Inputs(paths ...string) []Input { return lister{wanted: avio.MediaExtension}.inputs(paths) }

// RawInputs is [Inputs] for headerless frames. In a folder it takes the files that end in .yuv, .raw or .bin, or in the
// name of a pixel format, such as .nv12.
func RawInputs(paths ...string) []Input { return lister{wanted: avio.RawExtension}.inputs(paths) }

// lister expands arguments into inputs.
type lister struct {
	// wanted matches the names of the files that are inputs.
	wanted *regexp.Regexp
	// root, if set, is the folder that the relative paths of inputs start from.
	root string
	// isDataset allows JSON lines to have keys of their own.
	isDataset bool
}

// listed is an input, with the row of the list that names it. The row is nil for other inputs, and for a bad line.
type listed struct {
	Input
	row *listRow
}

func (l lister) inputs(paths []string) (inputs []Input) {
	for _, path := range paths {
		for _, found := range l.list(path) {
			inputs = append(inputs, found.Input)
		}
	}
	return inputs
}

// list expands one argument.
func (l lister) list(path string) []listed {
	if isList(path) {
		return l.readList(path[1:])
	}
	return withRow(l.expand(Input{Path: path}), nil)
}

func isList(path string) bool {
	_, err := os.Stat(path)
	return err != nil && strings.HasPrefix(path, "@")
}

func withRow(inputs []Input, row *listRow) []listed {
	all := make([]listed, len(inputs))
	for i, in := range inputs {
		all[i] = listed{in, row}
	}
	return all
}

// resolve returns the path at which an input is found.
func (l lister) resolve(path string) string {
	path = expandHome(path)
	if l.root == "" || filepath.IsAbs(path) || avio.IsURL(path) {
		return path
	}
	return filepath.Join(l.root, path)
}

// has reports whether a text is the path of a file or a folder.
func (l lister) has(path string) bool { return path != "" && exists(l.resolve(path)) }

// expand resolves an input's path, which may be a file: URL. If the path is a folder, expand returns the wanted files
// in it.
func (l lister) expand(in Input) []Input {
	in.Path = l.resolve(in.Path)
	if address, err := url.Parse(in.Path); err == nil && address.Scheme == "file" && in.IsURL() {
		in.Name = in.Source()
		in.Path = address.Path
	}
	if info, err := os.Stat(in.Path); in.Path == "-" || err != nil || !info.IsDir() {
		return []Input{in}
	}
	return expandFolder(in, l.wanted)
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
		case err != nil && path == root:
			inputs = append(inputs, Input{Path: path, err: err})
		case err != nil:
			inputs = append(inputs, Input{Path: path, Folder: in.Path, err: err})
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
		in.err = errEmptyFolder
		return []Input{in}
	}
	slices.SortFunc(inputs, func(a, b Input) int { return compareNaturally(a.Path, b.Path) })
	return inputs
}
