package rows

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/lines"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/internal/output/spool"
	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
)

// index has a JSON line for each row, which says where the row was written. When the index closes, its lines name only
// files and rows that exist, unless it is a stream.
type index struct {
	group *atomicfile.Group
	lines *lines.Writer
	files *perinput.Files[*file]
	// outcomes holds what became of each row file, by the file's key.
	outcomes map[int]outcome
	// pieces is nil unless the job can be resumed. It keeps each input's lines beside the input's record, and the index
	// is then assembled from the pieces, in the order of the inputs.
	pieces *perinput.Files[*lines.Writer]
	// isWanted is set once the index is sure to name rows that outlast the job.
	isWanted bool
}

// outcome is how a row file ended, and how many rows it was left with.
type outcome struct {
	ending atomicfile.Ending
	rows   int
}

// createIndex may return an index together with an error. The caller must then close the index.
func createIndex(
	group *atomicfile.Group, path string, files *perinput.Files[*file], journal *perinput.Journal,
) (*index, error) {
	writer, err := lines.Create(group, path)
	if err != nil {
		return nil, err
	}
	x := &index{
		group:    group,
		lines:    writer,
		files:    files,
		outcomes: map[int]outcome{},
		pieces:   journal.NewPieces(),
		isWanted: writer.File.IsStream,
	}
	return x, relinkPartialIndex(group, path)
}

func (x *index) file() *atomicfile.File { return x.lines.File }

// add writes a row's line. rowIsInStream says that the row went to a stream, which never reports to fileEnded.
func (x *index) add(stamp interop.Stamp, line jsonline.Index, rowIsInStream bool) error {
	x.lines.AddOrigin(x.group.OriginOf(stamp))
	if x.pieces != nil {
		err := x.pieces.Use(stamp, func(piece *lines.Writer) error { return piece.Encode(line, line.IsLive()) })
		if err != nil || !x.file().IsStream {
			return err
		}
	}
	if rowIsInStream {
		x.isWanted = true
	}
	line.File = x.files.Path(stamp.Input)
	return x.lines.Encode(line, line.IsLive())
}

func (x *index) fileEnded(key int, how outcome) error {
	if how.ending != atomicfile.Discard {
		x.isWanted = true
	}
	x.outcomes[key] = how
	return x.pieces.End(key, how.ending)
}

// resume includes the lines of a file that an earlier job wrote.
func (x *index) resume(key int) error {
	x.isWanted = true
	x.outcomes[key] = outcome{atomicfile.Finish, math.MaxInt}
	if !x.file().IsStream {
		return nil
	}
	return cmp.Or(x.copyPiece(key), x.file().Flush())
}

// close ends the index. The index of a failed job is kept as a partial file if any file that it names was kept.
func (x *index) close(ending atomicfile.Ending) error {
	if !x.isWanted {
		ending = atomicfile.Discard
	} else if ending == atomicfile.Discard {
		ending = atomicfile.KeepPartial
	}
	_, err := x.file().End(ending, x.seal)
	relinkErr := relinkIndex(x.group, x.file().Path, x.group.KeptAs)
	return cmp.Or(err, relinkErr)
}

func (x *index) seal() (valid bool, err error) {
	switch {
	case x.file().IsStream: // the lines have already gone out
	case x.pieces != nil:
		err = x.assemble()
	case !x.allFilesFinished():
		err = x.correct()
	}
	valid, sealErr := x.lines.Seal()
	return valid, cmp.Or(err, sealErr)
}

func (x *index) allFilesFinished() bool {
	for _, how := range x.outcomes {
		if how.ending != atomicfile.Finish {
			return false
		}
	}
	return true
}

// assemble writes the index from its pieces.
func (x *index) assemble() (err error) {
	for _, key := range slices.Sorted(maps.Keys(x.outcomes)) {
		if x.outcomes[key].ending == atomicfile.Discard {
			continue
		}
		if err := x.copyPiece(key); err != nil {
			return err
		}
	}
	if err := x.file().Flush(); err != nil {
		return err
	}
	// No job resumes from the piece of a recording. If the piece stayed, a later job would only set it aside.
	for key := range x.outcomes {
		piece := x.piecePath(key)
		if origin := atomicfile.OriginOfFile(piece); origin == atomicfile.FromLive || origin == atomicfile.FromPipe {
			err = cmp.Or(err, os.Remove(piece))
		}
	}
	return err
}

// piecePath returns the name that a piece was left with, or "" if the piece was discarded.
func (x *index) piecePath(key int) string { return x.outcomes[key].ending.Name(x.pieces.Path(key)) }

func (x *index) copyPiece(key int) error {
	piece, err := os.Open(x.piecePath(key))
	if err != nil {
		return err
	}
	defer func() { _ = piece.Close() }()
	return copyLines(x.file(), piece, func(line jsonline.Index) string { return x.fileHolding(key, line.Row) })
}

// fileHolding returns the name that a row file was left with, or "" if the file was discarded or has lost the row.
func (x *index) fileHolding(key, row int) string {
	how := x.outcomes[key]
	if row >= how.rows {
		return ""
	}
	return how.ending.Name(x.files.Path(key))
}

// correct rewrites the lines, so that they name only files and rows that exist.
func (x *index) correct() error {
	_, flushErr := x.lines.Seal()
	old, err := x.file().Restart()
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	keys := map[string]int{}
	for key := range x.outcomes {
		keys[x.files.Path(key)] = key
	}
	// A full disk may be the reason for the correction, so the copy frees the old lines as it goes.
	err = copyLines(x.file(), spool.NewReader(old, true), func(line jsonline.Index) string {
		return x.fileHolding(keys[line.File], line.Row)
	})
	return cmp.Or(flushErr, err)
}

// copyLines copies an index, and gives each line the file that fileOf returns. It leaves out a line whose file is "".
func copyLines(to io.Writer, from io.Reader, fileOf func(jsonline.Index) string) error {
	encoder := jsonline.NewEncoder(to)
	decoder := json.NewDecoder(from)
	for decoder.More() {
		var line jsonline.Index
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		line.File = fileOf(line)
		if line.File == "" {
			continue
		}
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return nil
}
