package avio

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// numberField is printf's %d or %04d, or an escaped percent sign.
var numberField = regexp.MustCompile(`%%|%(0\d{1,2})?d`)

// FindSequence returns the pictures that a pattern such as frame_%04d.png names, in the order of their numbers. The
// numbers may start anywhere, and may have gaps. FindSequence returns nil if the path is not a pattern, or if a file
// has exactly that name.
func FindSequence(path string) ([]string, error) {
	folder, name := filepath.Split(path)
	isEscape := func(at []int) bool { return name[at[0]:at[1]] == "%%" }
	fields := slices.DeleteFunc(numberField.FindAllStringIndex(name, -1), isEscape)
	if len(fields) != 1 || IsURL(path) || !PictureExtension.MatchString(name) {
		return nil, nil
	}
	if _, err := os.Lstat(path); err == nil {
		return nil, nil
	}
	entries, err := os.ReadDir(cmp.Or(folder, "."))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	plain := strings.NewReplacer("%%", "%").Replace
	start, end := fields[0][0], fields[0][1]
	before, field, after := plain(name[:start]), name[start:end], plain(name[end:])
	numbered := map[uint64]string{}
	for _, entry := range entries {
		digits, hasStart := strings.CutPrefix(entry.Name(), before)
		digits, hasEnd := strings.CutSuffix(digits, after)
		number, err := strconv.ParseUint(digits, 10, 64)
		if err == nil && hasStart && hasEnd && fmt.Sprintf(field, number) == digits {
			numbered[number] = folder + entry.Name()
		}
	}
	if len(numbered) == 0 {
		return nil, fmt.Errorf("no picture has a name of that pattern: %w", fs.ErrNotExist)
	}
	var paths []string
	for _, number := range slices.Sorted(maps.Keys(numbered)) {
		paths = append(paths, numbered[number])
	}
	return paths, nil
}
