package sink

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"reflect"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

const recordsFolder = ".vidinfer"

// folder gives each input a name for one kind of output, and never one under which another source's result is recorded.
type folder struct {
	*outputs
	path, extension string
	entries         map[int]*folderEntry
	taken           map[string]bool
}

type folderEntry struct {
	input source.Input
	name  string
	// now describes the input from before it was read. stored is the record that the name had then, if it is the input's.
	now    record
	stored *record
}

func (f *folder) outputPath(name string) string { return filepath.Join(f.path, name+"."+f.extension) }

func (f *folder) recordPath(name string) string {
	return filepath.Join(f.path, recordsFolder, name+"."+f.extension+".json")
}

// owner returns the record of the result that has a name, or nil.
func (f *folder) owner(name string) *record {
	if r := readRecord(f.recordPath(name)); r != nil && exists(f.outputPath(name)) {
		return r
	}
	return nil
}

func (f *folder) take(e *folderEntry, name string, stored *record) {
	e.name, e.stored = name, stored
	// One file's partial name must not be another's own.
	f.taken[name], f.taken[name+".partial"] = true, true
}

func openFolder(o *outputs, path, extension string) (*folder, error) {
	f := &folder{outputs: o, path: path, extension: extension, entries: map[int]*folderEntry{}, taken: map[string]bool{}}
	names := folderNames(o.inputs)
	owners := make([]*record, len(names))
	var resigned []*folderEntry
	for i, in := range o.inputs {
		e := &folderEntry{input: in, now: recordOf(in)}
		f.entries[i], owners[i] = e, f.owner(names[i])
		if r := owners[i]; r != nil && r.Version != "" && r.isSameLinkAs(&e.now) && r.Tokens != e.now.Tokens {
			resigned = append(resigned, e)
		}
	}
	f.askVersions(resigned)

	f.assignNames(names, owners)
	return f, createFolder(path)
}

// assignNames gives each input the name that its earlier result has, or else its usual one if that is free. owners has
// the record of each usual name.
func (f *folder) assignNames(usual []string, owners []*record) {
	// foreign holds the usual names whose results are of other inputs. Those may be this job's, in another order.
	foreign := map[string]int{}
	for i, r := range owners {
		if e := f.entries[i]; r != nil && r.isOf(e.input, &e.now) {
			f.take(e, usual[i], r)
		} else if r != nil {
			foreign[r.location()+r.Tokens] = i
		}
	}
	for i := range usual {
		e := f.entries[i]
		at, found := foreign[e.now.location()+e.now.Tokens]
		switch {
		case e.name != "":
		case found && !f.taken[usual[at]] && owners[at].isOf(e.input, &e.now):
			f.take(e, usual[at], owners[at])
		case e.input.IsURL() && f.takeIfOwn(e, checksumName(e)):
		case owners[i] == nil:
			f.take(e, usual[i], nil)
		}
	}
	for i, r := range owners {
		if e := f.entries[i]; e.name == "" && !f.nameAnew(e) {
			f.note("%s holds the result of %s, so that of %s goes to %s",
				f.outputPath(usual[i]), redact.Text(cmp.Or(r.File, r.location())), e.input.Source(), f.outputPath(e.name))
		}
	}
}

// takeIfOwn reports whether the input's earlier result has that name.
func (f *folder) takeIfOwn(e *folderEntry, name string) bool {
	r := f.owner(name)
	isOwn := r != nil && !f.taken[name] && r.isOf(e.input, &e.now)
	if isOwn {
		f.take(e, name, r)
	}
	return isOwn
}

func checksumName(e *folderEntry) string {
	identity := cmp.Or(e.now.File, e.now.location()+e.now.Tokens)
	return fmt.Sprintf("%s~%08x", folderNames([]source.Input{e.input})[0], crc32.ChecksumIEEE([]byte(identity)))
}

// nameAnew finds a name for an input whose usual one is another's. It takes in parent folders, and then a checksum, so
// that later jobs find the same name again. It reports whether an earlier job has used that name for the input.
func (f *folder) nameAnew(e *folderEntry) (isOwn bool) {
	var names []string
	parts, depth := nameParts(e.input)
	for depth++; depth <= len(parts); depth++ {
		names = append(names, filepath.Join(parts[len(parts)-depth:]...))
	}
	names = append(names, checksumName(e))
	for try := 0; ; try++ {
		name := fmt.Sprintf("%s~%d", checksumName(e), try-len(names)+2)
		if try < len(names) {
			name = names[try]
		}
		if f.takeIfOwn(e, name) {
			return true
		}
		if !f.taken[name] && !exists(f.outputPath(name)) {
			f.take(e, name, nil)
			return false
		}
	}
}

// entry returns the input's, which is made for one that a roster has added. Only that one's source is known.
func (f *folder) entry(stamp interop.Stamp) *folderEntry {
	if e := f.entries[stamp.Input]; e != nil {
		return e
	}
	e := &folderEntry{input: source.Input{Path: stamp.Source}}
	if !e.input.IsURL() && !exists(stamp.Source) {
		e.input.Name = stamp.Source
	}
	e.now = recordOf(e.input)
	f.entries[stamp.Input] = e
	name := folderNames([]source.Input{e.input})[0]
	if r := f.owner(name); !f.taken[name] && (r == nil || r.isOf(e.input, &e.now)) {
		f.take(e, name, r)
	} else {
		f.nameAnew(e)
	}
	return e
}

// checkOwner fails if another job has given the name to another source since this one began.
func (f *folder) checkOwner(e *folderEntry) error {
	r := f.owner(e.name)
	if r == nil || reflect.DeepEqual(r, e.stored) || r.isOf(e.input, &e.now) {
		return nil
	}
	return fmt.Errorf("writing %s: another job has put the result of %s there", f.outputPath(e.name), r.location())
}

// askVersions asks web servers for their files' versions, several at a time. One that cannot be had stays empty, so that
// the input is read, and reports the cause.
func (f *folder) askVersions(entries []*folderEntry) {
	const atOnce = 16
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, e := range entries {
		group.Go(func() error {
			e.now.Version, _ = f.source.Version(f.ctx, e.input)
			return nil
		})
	}
	_ = group.Wait()
}
