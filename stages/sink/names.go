package sink

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/source"
)

// IsFolder reports whether an output path means one file for each input: it ends with a slash, or is a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return strings.HasSuffix(path, "/") || path != Stdout && err == nil && info.IsDir()
}

// folderNames gives each input a different relative path, which stays inside the output folder.
//
// It is the input's name, its path within the folder that it was found in, its relative path, or its base name.
// Inputs that would share one take in more of their parent folders until they differ.
func folderNames(inputs []source.Input) []string {
	parts, depths := make([][]string, len(inputs)), make([]int, len(inputs))
	for i, in := range inputs {
		parts[i], depths[i] = nameParts(in)
	}
	name := func(i int) string { return filepath.Join(parts[i][len(parts[i])-depths[i]:]...) }
	for grew := true; grew; {
		grew = false
		sharers := map[string][]int{}
		for i := range inputs {
			sharers[name(i)] = append(sharers[name(i)], i)
		}
		for _, group := range sharers {
			if !slices.ContainsFunc(group, func(i int) bool { return !slices.Equal(parts[i], parts[group[0]]) }) {
				continue
			}
			for _, i := range group {
				if depths[i] < len(parts[i]) {
					depths[i], grew = depths[i]+1, true
				}
			}
		}
	}

	names, taken, copies := make([]string, len(inputs)), map[string]bool{}, map[string]int{}
	for i := range inputs {
		// One file's partial name must not be another's own.
		for names[i] = name(i); taken[names[i]] || taken[names[i]+".partial"]; names[i] = fmt.Sprintf("%s~%d", name(i), copies[name(i)]+1) {
			copies[name(i)]++
		}
		taken[names[i]], taken[names[i]+".partial"] = true, true
	}
	return names
}

// nameParts returns an input's whole path, and how many of its last parts name it.
func nameParts(in source.Input) (parts []string, depth int) {
	switch {
	case in.Name != "":
		parts = split(in.Name)
	case in.IsURL():
		if address, err := url.Parse(in.Source()); err == nil {
			parts = split(address.Host + "/" + address.Path)
		}
	case in.Reader != nil || in.ReaderAt != nil || in.OwnFrames != nil:
		parts = split(in.Source())
	case in.Path == "-":
		parts = []string{"stdin"}
	default:
		absolute, _ := filepath.Abs(in.Path)
		parts, depth = split(absolute), 1
		if inside, err := filepath.Rel(in.Folder, in.Path); err == nil && filepath.IsLocal(inside) {
			depth = len(split(inside))
		}
	}
	if len(parts) == 0 {
		return []string{"input"}, 1
	}
	if depth == 0 {
		depth = len(parts)
	}
	return parts, min(depth, len(parts))
}

func split(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(part string) bool { return part == "" || part == "." || part == ".." })
}
