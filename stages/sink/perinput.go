package sink

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

type output interface {
	hold(origin)
	close(Ending) error
}

// perInput is one kind of output: a file that all inputs share, or in a folder a file for each, made when it is first
// needed. A nil one does nothing.
type perInput[F output] struct {
	*outputs
	// Either shared is set, or folder and inFolder, which makes a path of a name there.
	shared   string
	folder   *folder
	inFolder func(name string) string
	// begin owns the file that it is given.
	begin func(*file) (F, error)
	open  map[int]F
	// failed holds why an input's own file could not be made. That is no reason to stop the others.
	failed map[int]error
}

func inFolder[F output](f *folder, path func(name string) string, begin func(*file) (F, error)) *perInput[F] {
	return &perInput[F]{outputs: f.outputs, folder: f, inFolder: path, begin: begin, open: map[int]F{}, failed: map[int]error{}}
}

// newPerInput returns nil for an empty path. It makes the folder, or the one file, so that a bad path fails early.
func newPerInput[F output](o *outputs, path, extension string, begin func(*file) (F, error)) (*perInput[F], error) {
	if path == "" {
		return nil, nil
	}
	if IsFolder(path) {
		f, err := openFolder(o, path, extension)
		return inFolder(f, f.outputPath, begin), err
	}
	p := &perInput[F]{outputs: o, shared: path, begin: begin, open: map[int]F{}}
	return p, p.create(0)
}

// key is what an input's file is known by.
func (p *perInput[F]) key(input int) int {
	if p.folder == nil {
		return 0
	}
	return input
}

// path returns "" for an input that has no file.
func (p *perInput[F]) path(input int) string {
	if p.folder == nil {
		return p.shared
	}
	if e := p.folder.entries[input]; e != nil {
		return p.inFolder(e.name)
	}
	return ""
}

func (p *perInput[F]) create(key int) error {
	f, err := createFile(p.outputs, p.path(key))
	if err != nil {
		return err
	}
	f.inFolder = p.folder != nil
	begun, err := p.begin(f)
	if err == nil {
		p.open[key] = begun
	}
	return err
}

// use calls write with the file for a frame.
func (p *perInput[F]) use(stamp interop.Stamp, write func(F) error) error {
	if p == nil {
		return nil
	}
	key := p.key(stamp.Input)
	if _, isOpen := p.open[key]; !isOpen {
		if p.folder == nil {
			return fmt.Errorf("%s is closed", p.shared)
		}
		p.folder.entry(stamp)
		if p.failed[key] == nil {
			p.failed[key] = p.create(key)
		}
		if p.failed[key] != nil {
			return nil //nolint:nilerr // the input's end reports it
		}
	}
	f := p.open[key]
	f.hold(p.originOf(stamp))
	return write(f)
}

// end ends the file that has that key.
func (p *perInput[F]) end(key int, ending Ending) error {
	if p == nil {
		return nil
	}
	f, isOpen := p.open[key]
	if !isOpen {
		return p.failed[key]
	}
	delete(p.open, key)
	return f.close(ending)
}

func (p *perInput[F]) close(ending Ending) (err error) {
	if p == nil {
		return nil
	}
	for key := range p.open {
		err = cmp.Or(err, p.end(key, ending))
	}
	return err
}

// outputPaths returns the one file, or the usual file of each input in a folder.
func outputPaths(path string, inputs []source.Input, extension string) []string {
	if !IsFolder(path) {
		return []string{path}
	}
	paths := folderNames(inputs)
	for i, name := range paths {
		paths[i] = filepath.Join(path, name+"."+extension)
	}
	return paths
}

// ownPaths is outputPaths for an optional kind of file that holds only one input.
func ownPaths(path string, inputs []source.Input, extension string) ([]string, error) {
	switch {
	case path == "":
		return nil, nil
	case IsFolder(path):
	case !strings.EqualFold(filepath.Ext(path), "."+extension):
		return nil, fmt.Errorf("output %q: want a name that ends in .%s, or a folder that ends in /", path, extension)
	case len(inputs) != 1:
		return nil, fmt.Errorf("%s holds one input, and there are %d: give a folder that ends in /", path, len(inputs))
	}
	return outputPaths(path, inputs, extension), nil
}
