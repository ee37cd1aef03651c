package perinput

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/interop"
)

// Journal writes a record for each finished input of a folder, and says which inputs a resumed job may skip.
//
// A nil *Journal belongs to an output that is not a folder. It records nothing, and skips nothing.
type Journal struct {
	folder   *folder
	settings map[string]string
	// outputs has a function for each kind of output that the records cover, which returns an input's path. The order is
	// that of record.Bytes, and so is part of the stored format.
	outputs []func(input int) string
	// awaitPublished may be nil.
	awaitPublished func() error
	// mustRedo holds the inputs that a resumed job must not skip.
	mustRedo        map[int]bool
	fetchedVersions bool
}

// NewJournal returns nil unless the files are in a folder. With nil settings the records only say which source each
// file belongs to, and no input is ever skipped. awaitPublished, if not nil, must succeed before an input counts as
// finished.
func NewJournal[F Output](files *Files[F], settings map[string]string, awaitPublished func() error) *Journal {
	if !files.InFolder() {
		return nil
	}
	j := &Journal{folder: files.folder, settings: settings, awaitPublished: awaitPublished, mustRedo: map[int]bool{}}
	files.RecordIn(j)
	return j
}

// RecordIn adds the sizes of the files to a journal's records.
func (f *Files[F]) RecordIn(j *Journal) {
	if f != nil && j != nil {
		j.outputs = append(j.outputs, f.Path)
	}
}

// NewPieces returns files that keep each input's lines beside the input's record. From these pieces, a resumed job
// rebuilds an output of lines that all inputs share. NewPieces returns nil if the job cannot be resumed.
func (j *Journal) NewPieces() *Files[*lines.Writer] {
	if j == nil || j.settings == nil {
		return nil
	}
	pathOf := func(name string) string { return j.folder.recordPath(name) + "l" } // .json becomes .jsonl
	pieces := filesIn(j.folder, pathOf, lines.Begin)
	pieces.RecordIn(j)
	return pieces
}

// Observe takes from a frame's stamp the facts about its input that only reading reveals.
func (j *Journal) Observe(stamp interop.Stamp) {
	if j == nil {
		return
	}
	j.folder.entryFor(stamp).current.Version = stamp.Version
	j.mustRedo[stamp.Input] = j.folder.group.OriginOf(stamp) != atomicfile.FromFiles
}

// currentRecord returns the record that an input would get now.
func (j *Journal) currentRecord(input int) *record {
	e := j.folder.entries[input]
	r := e.current
	canBeReadAgain := r.Input != nil || e.input.IsURL()
	if canBeReadAgain && !j.mustRedo[input] {
		r.Settings = j.settings
	}
	for _, pathOf := range j.outputs {
		size := int64(-1)
		if info, err := os.Stat(pathOf(input)); err == nil {
			size = info.Size()
		}
		r.Bytes = append(r.Bytes, size)
	}
	return &r
}

// IsFinished reports whether an earlier job has made the outputs that this job would make for an input.
func (j *Journal) IsFinished(input int) bool {
	if j == nil || j.settings == nil {
		return false
	}
	e := j.folder.entries[input]
	if e == nil || e.stored == nil {
		return false
	}
	j.fetchVersionsOnce()
	current := j.currentRecord(input)
	return current.Settings != nil && e.stored.isUpToDate(e.input, current)
}

// fetchVersionsOnce fetches, in parallel, every version that IsFinished could need.
func (j *Journal) fetchVersionsOnce() {
	if j.fetchedVersions {
		return
	}
	j.fetchedVersions = true
	var unknown []*entry
	for _, e := range j.folder.entries {
		if e.stored != nil && e.stored.Version != "" && e.current.Version == "" {
			unknown = append(unknown, e)
		}
	}
	j.folder.fetchVersions(unknown)
}

// End calls endFiles to end an input's files, and records the input if it has finished. The old record is removed
// before the files are replaced, so that a crash cannot leave a record that vouches for files it was not made for.
func (j *Journal) End(input int, ending atomicfile.Ending, endFiles func(atomicfile.Ending) error) error {
	redo := ending == atomicfile.FinishUnrecorded
	if redo {
		ending = atomicfile.Finish
	}
	if j == nil || ending != atomicfile.Finish || j.folder.entries[input] == nil {
		return endFiles(ending)
	}
	e := j.folder.entries[input]
	if err := j.folder.checkOwner(e); err != nil {
		return errors.Join(err, endFiles(atomicfile.KeepPartial))
	}

	path := j.folder.recordPath(e.name)
	removeErr := os.Remove(path)
	if err := endFiles(ending); err != nil {
		return err
	}
	if !atomicfile.Exists(j.folder.outputPath(e.name)) {
		return nil
	}
	var publishErr error
	if j.awaitPublished != nil {
		publishErr = j.awaitPublished()
	}
	if redo || publishErr != nil {
		j.mustRedo[input] = true
	}
	if removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
		return atomicfile.WriteError(path, removeErr)
	}
	writeErr := j.currentRecord(input).write(path)
	return cmp.Or(publishErr, writeErr)
}
