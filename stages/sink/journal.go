package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

const journalFolder = ".vidinfer"

// Settings are all that decides a job's results, besides its inputs, in words of the caller's choosing. Where they are
// not nil and the output is a folder, each finished input is recorded with them, so that a later job can resume.
type Settings map[string]string

// record is what was finished. A stored one counts only if it is the same, byte for byte, so its form must not change.
type record struct {
	Format int    `json:"format"`
	Source string `json:"source"`
	// Path is given where it is not the source.
	Path string `json:"path,omitempty"`
	// Input is null for a URL.
	Input    *version      `json:"input"`
	Start    time.Duration `json:"start"`
	End      time.Duration `json:"end"`
	ROI      [4]int        `json:"roi"`
	Settings Settings      `json:"settings"`
	// Bytes has the size of each output, or −1 for one that there is no need of. That shows a file lost with the power.
	Bytes []int64 `json:"bytes"`
}

type version struct {
	Bytes    int64 `json:"bytes"`
	Modified int64 `json:"modified"`
}

// journal keeps a record for each input, in a hidden folder of the output's. A nil one does nothing.
type journal struct {
	settings Settings
	inputs   []source.Input
	// versions are from before the reading. unrepeatable holds the inputs that would not give the same again.
	versions     []*version
	unrepeatable map[int]bool
	records      []string
	// outputs holds each kind's path for each input.
	outputs [][]string
	// broker must have taken an input's lines before that is recorded.
	broker *Broker
}

func newJournal(folder, extension string, inputs []source.Input, settings Settings, broker *Broker) *journal {
	if settings == nil || !IsFolder(folder) {
		return nil
	}
	j := &journal{settings: settings, inputs: inputs, broker: broker, versions: make([]*version, len(inputs)), unrepeatable: map[int]bool{}}
	j.records = outputPaths(filepath.Join(folder, journalFolder)+"/", inputs, extension+".json")
	for i, in := range inputs {
		if info, err := os.Stat(in.Path); err == nil && info.Mode().IsRegular() && in.Path != "-" && in.Reader == nil && in.OwnFrames == nil {
			j.versions[i] = &version{info.Size(), info.ModTime().UnixNano()}
		} else if !in.IsURL() {
			j.unrepeatable[i] = true
		}
	}
	return j
}

// cover adds a kind of output to the records, if there is such a kind.
func (j *journal) cover(paths []string) {
	if j != nil && paths != nil {
		j.outputs = append(j.outputs, paths)
	}
}

// pieces keeps each input's lines beside its record, for an output that all inputs share.
func (j *journal) pieces(ctx context.Context) *perInput[*Lines] {
	if j == nil {
		return nil
	}
	paths := slices.Clone(j.records)
	for i := range paths {
		paths[i] += "l"
	}
	j.cover(paths)
	return inFolder(ctx, paths, CreateLines)
}

func (j *journal) saw(stamp interop.Stamp) {
	if j != nil && !stamp.Received.IsZero() {
		j.unrepeatable[stamp.Input] = true
	}
}

func (j *journal) describe(input int) []byte {
	in := j.inputs[input]
	r := record{
		Format: 1, Source: in.Source(), Input: j.versions[input], Start: in.Start, End: in.End,
		ROI: [4]int{in.ROI.Min.X, in.ROI.Min.Y, in.ROI.Max.X, in.ROI.Max.Y}, Settings: j.settings,
	}
	if in.Name = ""; in.Source() != r.Source {
		r.Path = in.Source()
	}
	for _, paths := range j.outputs {
		size := int64(-1)
		if info, err := os.Stat(paths[input]); err == nil {
			size = info.Size()
		}
		r.Bytes = append(r.Bytes, size)
	}
	text, _ := json.Marshal(r) // it holds only strings and integers
	return append(text, '\n')
}

func (j *journal) finished(input int) bool {
	if j == nil || input < 0 || input >= len(j.inputs) || j.unrepeatable[input] {
		return false
	}
	stored, err := os.ReadFile(j.records[input])
	return err == nil && bytes.Equal(stored, j.describe(input))
}

// end runs endFiles, so that at no moment does a record vouch for files that it was not made for.
func (j *journal) end(input int, ending Ending, endFiles func(Ending) error) error {
	unrecorded := ending == FinishUnrecorded
	if unrecorded {
		ending = Finish
	}
	if j == nil || ending != Finish || input < 0 || input >= len(j.inputs) {
		return endFiles(ending)
	}
	record := file{path: j.records[input]}
	stale := os.Remove(record.path)
	if err := endFiles(ending); err != nil || unrecorded || j.unrepeatable[input] {
		return err
	}
	if err := j.broker.flush(); err != nil {
		return err
	}
	if stale != nil && !errors.Is(stale, fs.ErrNotExist) {
		return record.failure(stale)
	}
	if err := os.MkdirAll(filepath.Dir(record.path), 0o777); err != nil {
		return record.failure(err)
	}
	return record.failure(os.WriteFile(record.path, j.describe(input), 0o666))
}
