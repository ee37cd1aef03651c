package stills

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/source"
)

// numberField is printf's %d or %06d, or an escaped percent sign.
var numberField = regexp.MustCompile(`%%|%(0\d{1,2})?d`)

// pattern names a picture for each frame number. Only the file's name has a field, and its folder is plain text.
type pattern struct{ folder, before, field, after string }

// parsePattern reads a path such as frames/f_%06d.png. It reports whether the path's last part has exactly one field.
func parsePattern(path string) (pattern, bool) {
	folder, name := filepath.Split(path)
	isEscape := func(at []int) bool { return name[at[0]:at[1]] == "%%" }
	fields := slices.DeleteFunc(numberField.FindAllStringIndex(name, -1), isEscape)
	if len(fields) != 1 {
		return pattern{}, false
	}
	plain := strings.NewReplacer("%%", "%").Replace
	start, end := fields[0][0], fields[0][1]
	return pattern{folder, plain(name[:start]), name[start:end], plain(name[end:])}, true
}

// IsPattern reports whether a path has a field for the frame number, as frames/f_%06d.png has.
func IsPattern(path string) bool {
	_, isPattern := parsePattern(path)
	return isPattern
}

func (p pattern) path(number int) string {
	return p.folder + p.before + fmt.Sprintf(p.field, number) + p.after
}

// partial returns the pattern of the pictures' partial names.
func (p pattern) partial() pattern {
	p.after = atomicfile.PartialName(p.after)
	return p
}

// existing returns the paths of the files that match the pattern, by their numbers.
func (p pattern) existing() map[int]string {
	entries, _ := os.ReadDir(filepath.Clean(p.folder)) // a folder that cannot be read has nothing to replace
	paths := map[int]string{}
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), p.before), p.after)
		if number, err := strconv.Atoi(digits); err == nil && p.path(number) == p.folder+entry.Name() {
			paths[number] = p.path(number)
		}
	}
	return paths
}

// checkOverwrites fails if a picture of any of the patterns could replace an input, or a picture of an input sequence.
func checkOverwrites(inputs []source.Input, patterns []pattern) error {
	var pictures []source.Input
	for _, in := range inputs {
		if !slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(in.Path))) {
			continue
		}
		pictures = append(pictures, in)
		if sequence, isSequence := parsePattern(in.Path); isSequence {
			for _, path := range sequence.existing() {
				pictures = append(pictures, source.Input{Path: path})
			}
		}
	}
	if len(pictures) == 0 {
		return nil
	}
	var replaced []string
	for _, p := range patterns {
		numbers := p.existing()
		for number := range p.partial().existing() {
			numbers[number] = p.path(number)
		}
		for _, path := range numbers {
			replaced = append(replaced, path)
		}
	}
	return atomicfile.CheckOverwrites(pictures, replaced...)
}
