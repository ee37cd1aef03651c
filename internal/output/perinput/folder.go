package perinput

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

const recordsFolder = ".vidinfer"

// folder gives each input a name for one kind of output. An input gets the name that an earlier job gave it, and never
// a name whose record shows the result of another source.
type folder struct {
	group           *atomicfile.Group
	path, extension string
	// entries are by input number.
	entries map[int]*entry
	taken   takenNames
}

// entry is an input's place in a folder.
type entry struct {
	input source.Input
	// name has no extension. It is empty until a name is assigned.
	name string
	// current describes the input as it was before this job read it.
	current record
	// stored is the record that an earlier job left for this input, or nil.
	stored *record
}

// owns reports whether a stored record, which may be nil, describes the entry's input.
func (e *entry) owns(stored *record) bool { return stored != nil && stored.isOf(e.input, &e.current) }

// checksumName is a fallback name that depends only on the input, so that later jobs find the name again.
func (e *entry) checksumName() string {
	identity := cmp.Or(e.current.File, e.current.locationWithTokens())
	return fmt.Sprintf("%s~%08x", defaultName(e.input), crc32.ChecksumIEEE([]byte(identity)))
}

// openFolder makes the folder, and names the group's inputs.
func openFolder(group *atomicfile.Group, path, extension string) (*folder, error) {
	f := &folder{group: group, path: path, extension: extension, entries: map[int]*entry{}, taken: takenNames{}}
	names := defaultNames(group.Inputs)
	stored := make([]*record, len(names))
	// A URL with new tokens may be a newly signed link to the same file. Only the file's version can tell.
	var newlySigned []*entry
	for i, in := range group.Inputs {
		e := &entry{input: in, current: recordOf(in)}
		f.entries[i] = e
		stored[i] = f.storedRecord(names[i])
		if r := stored[i]; r != nil && r.Version != "" && r.isSameLinkAs(&e.current) && r.Tokens != e.current.Tokens {
			newlySigned = append(newlySigned, e)
		}
	}
	f.fetchVersions(newlySigned)
	f.assignNames(names, stored)

	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, atomicfile.WriteError(path, err)
	}
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, atomicfile.WriteError(path, err)
	}
	return f, nil
}

func (f *folder) outputPath(name string) string { return filepath.Join(f.path, name+"."+f.extension) }

func (f *folder) recordPath(name string) string {
	return filepath.Join(f.path, recordsFolder, name+"."+f.extension+".json")
}

// storedRecord returns the record of the result that has the name. It returns nil unless both exist.
func (f *folder) storedRecord(name string) *record {
	if r := readRecord(f.recordPath(name)); r != nil && atomicfile.Exists(f.outputPath(name)) {
		return r
	}
	return nil
}

func (f *folder) assign(e *entry, name string, stored *record) {
	e.name = name
	e.stored = stored
	f.taken.add(name)
}

// assignNames names every input. defaults has each input's default name, and stored has the record under that name.
func (f *folder) assignNames(defaults []string, stored []*record) {
	// First, inputs keep their default names where the earlier results are their own. Any other result may still belong
	// to one of this job's inputs, if the inputs were given in another order.
	displaced := map[string]int{}
	for i, r := range stored {
		if e := f.entries[i]; e.owns(r) {
			f.assign(e, defaults[i], r)
		} else if r != nil {
			displaced[r.locationWithTokens()] = i
		}
	}

	// Next, inputs find their earlier results under other names, or take default names that have no result.
	for i := range defaults {
		e := f.entries[i]
		if e.name != "" {
			continue
		}
		other, found := displaced[e.current.locationWithTokens()]
		if found && !f.taken[defaults[other]] && e.owns(stored[other]) {
			f.assign(e, defaults[other], stored[other])
			continue
		}
		if e.input.IsURL() && f.reclaim(e, e.checksumName()) {
			continue
		}
		if stored[i] == nil {
			f.assign(e, defaults[i], nil)
		}
	}

	// Last come the inputs whose default names hold the results of other sources.
	for i, r := range stored {
		e := f.entries[i]
		if e.name != "" {
			continue
		}
		if reclaimed := f.assignFallback(e); !reclaimed {
			owner := redact.Text(cmp.Or(r.File, r.location()))
			f.group.Note("%s holds the result of %s, so that of %s goes to %s",
				f.outputPath(defaults[i]), owner, e.input.Source(), f.outputPath(e.name))
		}
	}
}

// reclaim assigns the name if it holds the input's earlier result, and reports whether it did.
func (f *folder) reclaim(e *entry, name string) bool {
	stored := f.storedRecord(name)
	if f.taken[name] || !e.owns(stored) {
		return false
	}
	f.assign(e, name, stored)
	return true
}

// assignFallback names an input whose default name belongs to another source. It tries more parent folders, then a
// checksum, then the checksum with a number. It reports whether an earlier job had given the input the same name.
func (f *folder) assignFallback(e *entry) (reclaimed bool) {
	var candidates []string
	path := pathOfInput(e.input)
	for path.lengthen() {
		candidates = append(candidates, path.name())
	}
	candidates = append(candidates, e.checksumName())

	for try := 0; ; try++ {
		var name string
		if try < len(candidates) {
			name = candidates[try]
		} else {
			name = fmt.Sprintf("%s~%d", e.checksumName(), try-len(candidates)+2)
		}
		if f.reclaim(e, name) {
			return true
		}
		if !f.taken[name] && !atomicfile.Exists(f.outputPath(name)) {
			f.assign(e, name, nil)
			return false
		}
	}
}

// entryFor returns the entry of a frame's input. For an input that a roster has added, it makes an entry from the
// stamp's Source, which is all that is known of the input.
func (f *folder) entryFor(stamp interop.Stamp) *entry {
	if e := f.entries[stamp.Input]; e != nil {
		return e
	}
	in := source.Input{Path: stamp.Source}
	if !in.IsURL() && !atomicfile.Exists(stamp.Source) {
		in.Name = stamp.Source
	}
	e := &entry{input: in, current: recordOf(in)}
	f.entries[stamp.Input] = e

	name := defaultName(in)
	stored := f.storedRecord(name)
	if !f.taken[name] && (stored == nil || e.owns(stored)) {
		f.assign(e, name, stored)
	} else {
		f.assignFallback(e)
	}
	return e
}

// checkOwner fails if another job has given the entry's name to another source since this job began.
func (f *folder) checkOwner(e *entry) error {
	r := f.storedRecord(e.name)
	if r == nil || reflect.DeepEqual(r, e.stored) || e.owns(r) {
		return nil
	}
	return fmt.Errorf("writing %s: another job has put the result of %s there", f.outputPath(e.name), r.location())
}

// fetchVersions asks web servers for the versions of their files. After a failure the version stays empty. The job then
// reads the input, and reports the cause if it persists.
func (f *folder) fetchVersions(entries []*entry) {
	const maxRequests = 16
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for _, e := range entries {
		requests.Go(func() error {
			e.current.Version, _ = f.group.Source.Version(f.group.Context, e.input)
			return nil
		})
	}
	_ = requests.Wait()
}
