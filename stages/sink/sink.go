// Package sink writes results to files as they arrive, in the formats of the command.
//
// A file gets its name only once it is complete. No sink destroys a file that could not be made again: an earlier
// recording of a live input is renamed, and another source's result is left alone.
//
// After a sink's context has ended, a write to a pipe that nobody reads fails within a moment. Files can still be
// written and closed.
package sink

import (
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
)

// Stdout is the path that stands for standard output.
const Stdout = atomicfile.Stdout

// IsFolder reports whether an output path means one file for each input: it ends with a slash, or is a folder.
func IsFolder(path string) bool { return perinput.IsFolder(path) }

// Ending is what becomes of an output when writing stops.
type Ending int

// The endings.
const (
	// Finish gives the output its name. An output that all inputs share stays partial instead, if an input has failed
	// and an earlier file has the name.
	Finish = Ending(atomicfile.Finish)
	// KeepPartial leaves the data written so far as a valid file, named NAME.partial.EXT.
	KeepPartial = Ending(atomicfile.KeepPartial)
	// Discard removes the output.
	Discard = Ending(atomicfile.Discard)
	// FinishUnrecorded is Finish for one input that a resumed job should do again.
	FinishUnrecorded = Ending(atomicfile.FinishUnrecorded)
)

// Settings describe everything that decides a job's results, apart from its inputs. The caller chooses the keys and
// values. If the settings are not nil and the output is a folder, each finished input is recorded with them, and a
// later job with equal settings can resume.
type Settings map[string]string

// endInput ends an input's files through the journal, and tells the group whether the input has failed.
func endInput(
	group *atomicfile.Group, journal *perinput.Journal, input int, ending Ending, endFiles func(atomicfile.Ending) error,
) error {
	err := journal.End(input, atomicfile.Ending(ending), endFiles)
	group.InputEnded(atomicfile.Ending(ending), err)
	return err
}
