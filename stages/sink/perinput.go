package sink

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/source"
)

type (
	output            interface{ close(Ending) error }
	creator[F output] func(ctx context.Context, path string) (F, error)
)

// perInput opens a file for each input when it is first needed. A nil one does nothing.
type perInput[F output] struct {
	paths  []string
	create func(path string) (F, error)
	open   map[int]F
	// failed, which only a folder has, holds why an input's file could not be made. That is no reason to stop the others.
	failed map[int]error
}

func inFolder[F output](ctx context.Context, paths []string, create creator[F]) *perInput[F] {
	createAt := func(path string) (F, error) { return create(ctx, path) }
	return &perInput[F]{paths: paths, create: createAt, open: map[int]F{}, failed: map[int]error{}}
}

// newPerInput returns nil for an empty path. It makes the folder, or the one file, so that a bad path fails early.
func newPerInput[F output](ctx context.Context, path string, inputs []source.Input, extension string, create creator[F]) (*perInput[F], error) {
	if path == "" {
		return nil, nil
	}
	p := inFolder(ctx, outputPaths(path, inputs, extension), create)
	if IsFolder(path) {
		return p, createFolder(path)
	}
	p.failed = nil
	return p, p.use(0, func(F) error { return nil })
}

func (p *perInput[F]) use(input int, write func(F) error) error {
	if p == nil {
		return nil
	}
	if _, hasFailed := p.failed[input]; hasFailed {
		return nil
	}
	f, isOpen := p.open[input]
	if !isOpen {
		if input < 0 || input >= len(p.paths) {
			return fmt.Errorf("a frame of input %d, among %d inputs", input, len(p.paths))
		}
		var err error
		if f, err = p.create(p.paths[input]); err != nil && p.failed != nil {
			p.failed[input] = err
			return nil
		} else if err != nil {
			return err
		}
		p.open[input] = f
	}
	return write(f)
}

func (p *perInput[F]) end(input int, ending Ending) error {
	if p == nil {
		return nil
	}
	f, isOpen := p.open[input]
	if !isOpen {
		return p.failed[input]
	}
	delete(p.open, input)
	return f.close(ending)
}

func (p *perInput[F]) close(ending Ending) (err error) {
	if p == nil {
		return nil
	}
	for input := range p.open {
		err = cmp.Or(err, p.end(input, ending))
	}
	return err
}

func (p *perInput[F]) allPaths() []string {
	if p == nil {
		return nil
	}
	return p.paths
}

// outputPaths returns the one file, or a file for each input in a folder.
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
