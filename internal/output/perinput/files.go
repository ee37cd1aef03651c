// Package perinput routes each input's results to a file: one file that all inputs share, or a file for each input in a
// folder. It names the files in a folder, and keeps the records that let a later job resume.
package perinput

import (
	"cmp"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/interop"
)

// Output is an open file in some format.
type Output interface {
	AddOrigin(atomicfile.Origin)
	Close(atomicfile.Ending) error
}

// Begin starts a format in a new file. It owns the file, even if it fails.
type Begin[F Output] func(*atomicfile.File) (F, error)

// Files is one kind of output, such as a job's videos. In a folder, an input's file is made when it is first needed.
//
// A nil *Files is an output that was not asked for, and its methods do nothing.
type Files[F Output] struct {
	group *atomicfile.Group
	begin Begin[F]

	// shared is the path of the one file. It is empty for a folder.
	shared string
	// folder is nil for a shared file. pathOf turns the name that the folder gave an input into a path.
	folder *folder
	pathOf func(name string) string

	// open holds the open files by their keys. See [Files.Key].
	open map[int]F
	// failed holds why an input's own file could not be made. The other inputs carry on.
	failed map[int]error
}

// Create makes the folder or the shared file at once, so that a bad path fails early. It returns nil for an empty path.
// The extension, without a dot, is that of the files in a folder.
func Create[F Output](group *atomicfile.Group, path, extension string, begin Begin[F]) (*Files[F], error) {
	if path == "" {
		return nil, nil
	}
	if IsFolder(path) {
		folder, err := openFolder(group, path, extension)
		if err != nil {
			return nil, err
		}
		return filesIn(folder, folder.outputPath, begin), nil
	}
	f := &Files[F]{group: group, begin: begin, shared: path, open: map[int]F{}}
	if err := f.create(0); err != nil {
		return nil, err
	}
	return f, nil
}

func filesIn[F Output](folder *folder, pathOf func(name string) string, begin Begin[F]) *Files[F] {
	return &Files[F]{
		group:  folder.group,
		begin:  begin,
		folder: folder,
		pathOf: pathOf,
		open:   map[int]F{},
		failed: map[int]error{},
	}
}

// InFolder reports whether each input has a file of its own.
func (f *Files[F]) InFolder() bool { return f != nil && f.folder != nil }

// SharedPath returns the path of the file that all inputs share, or "" if there is no such file.
func (f *Files[F]) SharedPath() string {
	if f == nil {
		return ""
	}
	return f.shared
}

// Key identifies the file that an input is written to. It is the input's number in a folder, and otherwise 0.
func (f *Files[F]) Key(input int) int {
	if f.InFolder() {
		return input
	}
	return 0
}

// Path returns the final path of an input's file, or "" if the input has been given no name.
func (f *Files[F]) Path(input int) string {
	if !f.InFolder() {
		return f.SharedPath()
	}
	if e := f.folder.entries[input]; e != nil {
		return f.pathOf(e.name)
	}
	return ""
}

// Opened returns the file that has the key, if it is open.
func (f *Files[F]) Opened(key int) (file F, ok bool) {
	if f != nil {
		file, ok = f.open[key]
	}
	return file, ok
}

func (f *Files[F]) create(key int) error {
	file, err := f.group.Create(f.Path(key))
	if err != nil {
		return err
	}
	file.InFolder = f.InFolder()
	output, err := f.begin(file)
	if err != nil {
		return err
	}
	f.open[key] = output
	return nil
}

// Use calls write with the file for a frame. If an input's own file cannot be made, Use skips the write, and
// [Files.End] reports the cause.
func (f *Files[F]) Use(stamp interop.Stamp, write func(F) error) error {
	if f == nil {
		return nil
	}
	key := f.Key(stamp.Input)
	if _, isOpen := f.open[key]; !isOpen {
		if !f.InFolder() {
			return fmt.Errorf("%s is closed", f.shared)
		}
		if !f.createInFolder(stamp) {
			return nil
		}
	}
	file := f.open[key]
	file.AddOrigin(f.group.OriginOf(stamp))
	return write(file)
}

// createInFolder makes an input's own file, unless an earlier try has failed. It reports whether the file is open.
func (f *Files[F]) createInFolder(stamp interop.Stamp) bool {
	f.folder.entryFor(stamp)
	if f.failed[stamp.Input] == nil {
		f.failed[stamp.Input] = f.create(stamp.Input)
	}
	return f.failed[stamp.Input] == nil
}

// End ends the file that has the key.
func (f *Files[F]) End(key int, ending atomicfile.Ending) error {
	if f == nil {
		return nil
	}
	file, isOpen := f.open[key]
	if !isOpen {
		return f.failed[key]
	}
	delete(f.open, key)
	return file.Close(ending)
}

// Close ends every open file, and returns the first error.
func (f *Files[F]) Close(ending atomicfile.Ending) (err error) {
	if f == nil {
		return nil
	}
	for key := range f.open {
		err = cmp.Or(err, f.End(key, ending))
	}
	return err
}
