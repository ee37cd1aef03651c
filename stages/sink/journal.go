package sink

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// journal records each finished input of a folder. A nil one does nothing.
type journal struct {
	*folder
	settings Settings
	// covered gives each kind of output's path for an input.
	covered []func(input int) string
	// broker must have taken an input's lines before that is recorded.
	broker *Broker
	// unrepeatable holds the inputs that would not give the same again.
	unrepeatable  map[int]bool
	askedVersions bool
}

// newJournal returns nil unless the output is a folder.
func newJournal[F output](of *perInput[F], settings Settings, broker *Broker) *journal {
	if of == nil || of.folder == nil {
		return nil
	}
	return &journal{folder: of.folder, settings: settings, broker: broker, covered: []func(int) string{of.path}, unrepeatable: map[int]bool{}}
}

// cover adds a kind of output to the records, if there is such a kind.
func cover[F output](j *journal, kind *perInput[F]) {
	if j != nil && kind != nil {
		j.covered = append(j.covered, kind.path)
	}
}

// pieces keeps each input's lines beside its record, for an output that all inputs share and that may be resumed.
func (j *journal) pieces() *perInput[*Lines] {
	if j == nil || j.settings == nil {
		return nil
	}
	p := inFolder(j.folder, func(name string) string { return j.recordPath(name) + "l" }, newLines)
	cover(j, p)
	return p
}

func (j *journal) saw(stamp interop.Stamp) {
	if j != nil {
		j.entry(stamp).now.Version = stamp.Version
		j.unrepeatable[stamp.Input] = j.originOf(stamp) != fromFiles
	}
}

// describe returns the record that an input would get now.
func (j *journal) describe(input int) *record {
	r := j.entries[input].now
	if !j.unrepeatable[input] && (r.Input != nil || j.entries[input].input.IsURL()) {
		r.Settings = j.settings
	}
	for _, path := range j.covered {
		size := int64(-1)
		if info, err := os.Stat(path(input)); err == nil {
			size = info.Size()
		}
		r.Bytes = append(r.Bytes, size)
	}
	return &r
}

func (j *journal) finished(input int) bool {
	if j == nil || j.settings == nil || j.entries[input] == nil || j.entries[input].stored == nil {
		return false
	}
	if !j.askedVersions {
		j.askedVersions = true
		j.askVersions(slices.DeleteFunc(slices.Collect(maps.Values(j.entries)), func(e *folderEntry) bool {
			return e.stored == nil || e.stored.Version == "" || e.now.Version != ""
		}))
	}
	now := j.describe(input)
	return now.Settings != nil && j.entries[input].stored.holds(j.entries[input].input, now)
}

// end runs endFiles, so that at no moment does a record vouch for files that it was not made for.
func (j *journal) end(input int, ending Ending, endFiles func(Ending) error) error {
	redo := ending == FinishUnrecorded
	if redo {
		ending = Finish
	}
	if j == nil || ending != Finish || j.entries[input] == nil {
		return endFiles(ending)
	}
	e := j.entries[input]
	if err := j.checkOwner(e); err != nil {
		return errors.Join(err, endFiles(KeepPartial))
	}
	path := j.recordPath(e.name)
	stale := os.Remove(path)
	if err := endFiles(ending); err != nil {
		return err
	}
	if !exists(j.outputPath(e.name)) {
		return nil
	}
	unpublished := j.broker.flush()
	j.unrepeatable[input] = j.unrepeatable[input] || redo || unpublished != nil
	if stale != nil && !errors.Is(stale, fs.ErrNotExist) {
		return writeFailure(path, stale)
	}
	text, _ := json.Marshal(j.describe(input)) // it holds only strings and integers
	err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, append(text, '\n'), 0o666))
	return cmp.Or(unpublished, writeFailure(path, err))
}
