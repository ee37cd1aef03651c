package perinput

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/source"
)

// IsFolder reports whether an output path means one file for each input: it ends with a slash, or is a folder.
func IsFolder(path string) bool {
	if strings.HasSuffix(path, "/") {
		return true
	}
	info, err := os.Stat(path)
	return path != atomicfile.Stdout && err == nil && info.IsDir()
}

// Paths returns the files that an output would write: the shared file, or each input's default file in a folder.
func Paths(path string, inputs []source.Input, extension string) []string {
	if !IsFolder(path) {
		return []string{path}
	}
	paths := defaultNames(inputs)
	for i, name := range paths {
		paths[i] = filepath.Join(path, name+"."+extension)
	}
	return paths
}

// UnsharedPaths is [Paths] for an optional output in a format that holds only one input. It fails if the path does not
// suit the format or the number of inputs.
func UnsharedPaths(path string, inputs []source.Input, extension string) ([]string, error) {
	switch {
	case path == "":
		return nil, nil
	case IsFolder(path):
		return Paths(path, inputs, extension), nil
	case !strings.EqualFold(filepath.Ext(path), "."+extension):
		return nil, fmt.Errorf("output %q: want a name that ends in .%s, or a folder that ends in /", path, extension)
	case len(inputs) != 1:
		return nil, fmt.Errorf("%s holds one input, and there are %d: give a folder that ends in /", path, len(inputs))
	}
	return []string{path}, nil
}

// defaultNames gives each input a different relative path, which stays inside the output folder.
//
// An input is named by its Name, by its path within the folder that it was found in, by its relative path, or by its
// base name. Inputs whose names would clash include more of their parent folders. Any that still clash get ~2, ~3 and
// so on.
func defaultNames(inputs []source.Input) []string {
	paths := make([]inputPath, len(inputs))
	for i, in := range inputs {
		paths[i] = pathOfInput(in)
	}
	for lengthened := true; lengthened; {
		lengthened = lengthenClashingNames(paths)
	}

	names := make([]string, len(inputs))
	taken := takenNames{}
	repeats := map[string]int{}
	for i, path := range paths {
		base := path.name()
		name := base
		for taken[name] || taken[name+partialSuffix] {
			repeats[base]++
			name = fmt.Sprintf("%s~%d", base, repeats[base]+1)
		}
		taken.add(name)
		names[i] = name
	}
	return names
}

// Names returns the name that each input has in a folder that holds no earlier results.
func Names(inputs []source.Input) []string { return defaultNames(inputs) }

func defaultName(in source.Input) string { return pathOfInput(in).name() }

// lengthenClashingNames adds one parent folder to the names that different paths share. It reports whether any name
// has changed.
func lengthenClashingNames(paths []inputPath) (lengthened bool) {
	byName := map[string][]*inputPath{}
	for i := range paths {
		name := paths[i].name()
		byName[name] = append(byName[name], &paths[i])
	}
	for _, clashing := range byName {
		differsFromFirst := func(p *inputPath) bool { return !slices.Equal(p.parts, clashing[0].parts) }
		if !slices.ContainsFunc(clashing, differsFromFirst) {
			continue
		}
		for _, path := range clashing {
			if path.lengthen() {
				lengthened = true
			}
		}
	}
	return lengthened
}

const partialSuffix = ".partial"

// takenNames is the set of names that are in use in a folder.
type takenNames map[string]bool

// add also reserves the partial name, which must not be another input's final name.
func (t takenNames) add(name string) {
	t[name] = true
	t[name+partialSuffix] = true
}

// inputPath is an input's whole path, in parts. The last depth parts make up the input's name.
type inputPath struct {
	parts []string
	depth int
}

func (p inputPath) name() string { return filepath.Join(p.parts[len(p.parts)-p.depth:]...) }

// lengthen adds a parent folder to the name, and reports whether there was a parent to add.
func (p *inputPath) lengthen() bool {
	if p.depth == len(p.parts) {
		return false
	}
	p.depth++
	return true
}

func pathOfInput(in source.Input) inputPath {
	var parts []string
	depth := 0
	switch {
	case in.Name != "":
		parts = safeParts(in.Name)
	case in.IsURL():
		if address, err := url.Parse(in.Source()); err == nil {
			parts = safeParts(address.Host + "/" + address.Path)
		}
	case in.Reader != nil || in.ReaderAt != nil || in.OwnFrames != nil:
		parts = safeParts(in.Source())
	case in.Path == "-":
		parts = []string{"stdin"}
	default:
		absolute, _ := filepath.Abs(in.Path)
		parts = safeParts(absolute)
		depth = 1
		if inside, err := filepath.Rel(in.Folder, in.Path); err == nil && filepath.IsLocal(inside) {
			depth = len(safeParts(inside))
		}
	}
	if len(parts) == 0 {
		parts = []string{"input"}
	}
	if depth == 0 || depth > len(parts) {
		depth = len(parts)
	}
	return inputPath{parts, depth}
}

// safeParts splits a path, and drops the parts that could lead out of the output folder.
func safeParts(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(part string) bool {
		return part == "" || part == "." || part == ".."
	})
}
