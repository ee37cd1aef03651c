package sink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/source"
)

// recordFormat is what is written. Format 1 lacks File, Tokens, Version and Selection, and is still read.
const recordFormat = 2

// Settings are all that decides a job's results, besides its inputs, in words of the caller's choosing. Where they are
// not nil and the output is a folder, each finished input is recorded with them, so that a later job can resume.
type Settings map[string]string

// record says which input an output in a folder is of, and how it was made. It is a stored format.
type record struct {
	Format int    `json:"format"`
	Source string `json:"source"`
	// Path is given where it is not the source. File is a local input's absolute path.
	Path string `json:"path,omitempty"`
	File string `json:"file,omitempty"`
	// Input is null for a URL, which has Version, and the fingerprint of the tokens that are masked in it.
	Input   *fileVersion `json:"input"`
	Version string       `json:"version,omitempty"`
	Tokens  string       `json:"tokens,omitempty"`

	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	ROI   [4]int        `json:"roi"`
	// Selection is the input's own, if it has one.
	Selection string `json:"selection,omitempty"`
	// Settings are null where the input is not to be skipped.
	Settings Settings `json:"settings"`
	// Bytes has the size of each output, or −1 for one that there is no need of. That shows a file lost with the power.
	Bytes []int64 `json:"bytes"`
}

type fileVersion struct {
	Bytes    int64 `json:"bytes"`
	Modified int64 `json:"modified"`
}

// recordOf describes an input as it is now.
func recordOf(in source.Input) record {
	r := record{
		Format: recordFormat, Source: in.Source(), Start: in.Start, End: in.End,
		ROI: [4]int{in.ROI.Min.X, in.ROI.Min.Y, in.ROI.Max.X, in.ROI.Max.Y}, Selection: selectionOf(in),
	}
	in.Name = ""
	if in.Source() != r.Source {
		r.Path = in.Source()
	}
	if in.IsURL() {
		r.Tokens = redact.Fingerprint(in.Path)
	} else if info, err := os.Stat(in.Path); err == nil && info.Mode().IsRegular() && !in.IsPipe() {
		r.File = absolute(in.Path)
		r.Input = &fileVersion{info.Size(), info.ModTime().UnixNano()}
	}
	return r
}

// selectionOf gives the fields of an input's own selection that are set, so that a field added later changes no record.
func selectionOf(in source.Input) string {
	// A list's start of 0 replaces the job's, which shows only by its effect.
	own, _ := source.Config{Selection: source.Selection{Start: -1}}.For(in)
	if in.Selection == nil && own.Start != 0 {
		return ""
	}
	text, fields := "own", reflect.ValueOf(own.Selection)
	for i := range fields.NumField() {
		if !fields.Field(i).IsZero() {
			text += fmt.Sprintf(" %s=%v", fields.Type().Field(i).Name, fields.Field(i))
		}
	}
	return text
}

func absolute(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path) // it fails only without a working folder, and then nothing opens
	return path
}

// readRecord returns nil for one that is missing, or that a crash has left incomplete.
func readRecord(path string) *record {
	text, err := os.ReadFile(path)
	r := new(record)
	if err != nil || json.Unmarshal(text, r) != nil {
		return nil
	}
	return r
}

// location is the path or the masked URL that the input was given as.
func (r *record) location() string { return cmp.Or(r.Path, r.Source) }

// isSameLinkAs reports whether two records' URLs differ at most in their tokens, and in when those hold.
func (r *record) isSameLinkAs(other *record) bool {
	return redact.Timeless(r.location()) == redact.Timeless(other.location())
}

// isOf reports whether a stored record is of an input, which may have changed since. now describes that input.
func (r *record) isOf(in source.Input, now *record) bool {
	switch {
	case in.IsURL() && r.Format == 1:
		return format1URL(r.location()).MatchString(in.Path)
	case in.IsURL():
		// A link that is signed anew still leads to the same file.
		isSameURL := r.location() == now.location() && r.Tokens == now.Tokens
		return isSameURL || r.isSameLinkAs(now) && r.Version != "" && r.Version == now.Version
	case now.File == "":
		return r.location() == now.location()
	case r.Format == 1:
		return absolute(r.location()) == now.File
	}
	hasMoved := r.location() == now.location() && r.Input != nil && *r.Input == *now.Input
	return r.File == now.File || hasMoved
}

// format1URL matches the URLs that a record of format 1 would have masked to that one. It masked fewer secrets.
func format1URL(masked string) *regexp.Regexp {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(masked, "")), `\*\*\*`, ".*")
	return regexp.MustCompile(`(?s)^` + strings.Replace(pattern, "@", "(:.*)?@", 1) + `$`)
}

// holds reports whether a stored record of an input shows the result that would be made now.
func (r *record) holds(in source.Input, now *record) bool {
	isSameInput := redact.Timeless(r.Source) == redact.Timeless(now.Source) && r.Selection == now.Selection && (!in.IsURL() || r.Version != "" && r.Version == now.Version)
	if r.Format == 1 { // it knows neither a URL's version nor a selection
		isSameInput = in.Selection == nil && (r.Source == now.Source || in.IsURL() && r.Path == "" && now.Path == "")
	}
	return r.Format <= recordFormat && isSameInput && reflect.DeepEqual(r.Input, now.Input) &&
		r.Start == now.Start && r.End == now.End && r.ROI == now.ROI &&
		r.Settings != nil && maps.Equal(r.Settings, now.Settings) && slices.Equal(r.Bytes, now.Bytes)
}
