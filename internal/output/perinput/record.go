package perinput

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
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/source"
)

// recordFormat is the format that is written. Format 1 lacks File, Tokens, Version and Selection, and is still read.
const recordFormat = 2

// record says which input an output in a folder belongs to, and how the output was made. It is a stored format.
type record struct {
	Format int `json:"format"`
	// Source is the input's name, path or masked URL, as its lines show it.
	Source string `json:"source"`
	// Path is the input's path or masked URL, where that differs from Source.
	Path string `json:"path,omitempty"`
	// File is a local input's absolute path.
	File string `json:"file,omitempty"`
	// Input is null unless the input is a regular local file.
	Input *fileVersion `json:"input"`
	// Version is a web file's version, from the server's headers.
	Version string `json:"version,omitempty"`
	// Tokens is a fingerprint of the tokens that are masked in a URL.
	Tokens string `json:"tokens,omitempty"`

	Start time.Duration `json:"start"`
	End   time.Duration `json:"end"`
	ROI   [4]int        `json:"roi"`
	// Selection describes the input's own selection of frames, if it has such a selection.
	Selection string `json:"selection,omitempty"`
	// Rules describes the input's own lines, zones and classes, if it has any.
	Rules string `json:"rules,omitempty"`
	// Settings are null if a resumed job must not skip the input.
	Settings map[string]string `json:"settings"`
	// Bytes has the size of each of the input's outputs, or -1 for an output that needed no file. The sizes expose a
	// file that a power cut has lost or shortened.
	Bytes []int64 `json:"bytes"`
}

type fileVersion struct {
	Bytes int64 `json:"bytes"`
	// Modified is Unix time in nanoseconds.
	Modified int64 `json:"modified"`
}

// recordOf describes an input as it is now. It leaves Version, Settings and Bytes for the journal to fill in.
func recordOf(in source.Input) record {
	r := record{
		Format:    recordFormat,
		Source:    in.Source(),
		Start:     in.Start,
		End:       in.End,
		ROI:       [4]int{in.ROI.Min.X, in.ROI.Min.Y, in.ROI.Max.X, in.ROI.Max.Y},
		Selection: selectionOf(in),
		Rules:     rulesOf(in),
	}
	in.Name = ""
	if location := in.Source(); location != r.Source {
		r.Path = location
	}
	if in.IsURL() {
		r.Tokens = redact.Fingerprint(in.Path)
	} else if info, err := os.Stat(in.Path); err == nil && info.Mode().IsRegular() && !in.IsPipe() {
		r.File = realPath(in.Path)
		r.Input = &fileVersion{info.Size(), info.ModTime().UnixNano()}
	}
	return r
}

// selectionOf describes an input's own selection. It lists only the fields that are set, so that adding a field to
// source.Selection changes no record.
func selectionOf(in source.Input) string {
	// An entry in a list can replace the job's start with 0. Input does not show that, so probe with a start of -1.
	probe := source.Config{Selection: source.Selection{Start: -1}}
	own, _ := probe.For(in)
	if in.Selection == nil && own.Start != 0 {
		return ""
	}
	text := "own"
	fields := reflect.ValueOf(own.Selection)
	for i := range fields.NumField() {
		if !fields.Field(i).IsZero() {
			text += fmt.Sprintf(" %s=%v", fields.Type().Field(i).Name, fields.Field(i))
		}
	}
	return text
}

// rulesOf keeps an empty list apart from a nil list, because only the former replaces the job's.
func rulesOf(in source.Input) string {
	if in.Lines == nil && in.Zones == nil && in.Classes == nil {
		return ""
	}
	text, _ := json.Marshal([][]string{in.Lines, in.Zones, in.Classes}) // strings cannot fail
	return string(text)
}

// realPath returns an absolute path, with any links resolved.
func realPath(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path) // Abs fails only without a working folder, and then no relative path opens
	return path
}

// readRecord returns nil if the record is missing, or if a crash has left it incomplete.
func readRecord(path string) *record {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	r := new(record)
	if json.Unmarshal(text, r) != nil {
		return nil
	}
	return r
}

func (r *record) write(path string) error {
	text, _ := json.Marshal(r) // a record holds only strings and integers
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return atomicfile.WriteError(path, err)
	}
	return atomicfile.WriteError(path, os.WriteFile(path, append(text, '\n'), 0o666))
}

// location is the path or the masked URL that the input was given as.
func (r *record) location() string { return cmp.Or(r.Path, r.Source) }

// locationWithTokens tells apart URLs that differ only in their masked tokens.
func (r *record) locationWithTokens() string { return r.location() + r.Tokens }

// isSameLinkAs reports whether two records' URLs differ at most in their tokens and in the tokens' times of validity.
func (r *record) isSameLinkAs(other *record) bool {
	return redact.WithoutExpiry(r.location()) == redact.WithoutExpiry(other.location())
}

// hasSameVersionAs reports whether two records show the same, known version of a web file.
func (r *record) hasSameVersionAs(other *record) bool {
	return r.Version != "" && r.Version == other.Version
}

// isOf reports whether a stored record belongs to an input, even if the input has changed since. current describes the
// input as it is now.
func (r *record) isOf(in source.Input, current *record) bool {
	isSameLocation := r.location() == current.location()
	switch {
	case in.IsURL() && r.Format == 1:
		return format1Pattern(r.location()).MatchString(in.Path)
	case in.IsURL():
		isSameURL := isSameLocation && r.Tokens == current.Tokens
		isNewlySigned := r.isSameLinkAs(current) && r.hasSameVersionAs(current)
		return isSameURL || isNewlySigned
	case current.File == "":
		return isSameLocation
	case r.Format == 1:
		return realPath(r.location()) == current.File
	}
	// When a project's folder moves, a file keeps its relative path, its size and its time.
	hasMoved := isSameLocation && r.Input != nil && *r.Input == *current.Input
	return r.File == current.File || hasMoved
}

// format1Pattern matches every URL that format 1 would have stored as the given masked URL. Format 1 masked fewer
// secrets than format 2, so the two masked URLs cannot be compared.
func format1Pattern(masked string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(masked, ""))
	pattern = strings.ReplaceAll(pattern, `\*\*\*`, ".*")
	pattern = strings.Replace(pattern, "@", "(:.*)?@", 1)
	return regexp.MustCompile(`(?s)^` + pattern + `$`)
}

// isUpToDate reports whether an input's stored record shows the result that this job would make.
func (r *record) isUpToDate(in source.Input, current *record) bool {
	if r.Format > recordFormat || !r.showsSameInput(in, current) {
		return false
	}
	isSamePart := r.Start == current.Start && r.End == current.End && r.ROI == current.ROI
	isSameSettings := r.Settings != nil && maps.Equal(r.Settings, current.Settings) && r.Rules == current.Rules
	return isSamePart && isSameSettings && slices.Equal(r.Bytes, current.Bytes)
}

// showsSameInput reports whether an input's name, contents and own selection are still those of a stored record.
func (r *record) showsSameInput(in source.Input, current *record) bool {
	if !reflect.DeepEqual(r.Input, current.Input) {
		return false
	}
	if r.Format == 1 {
		// Format 1 stores neither a selection nor a URL's version, and it masked URLs differently.
		isUnnamedURL := in.IsURL() && r.Path == "" && current.Path == ""
		return in.Selection == nil && (r.Source == current.Source || isUnnamedURL)
	}
	if in.IsURL() && !r.hasSameVersionAs(current) {
		return false
	}
	return redact.WithoutExpiry(r.Source) == redact.WithoutExpiry(current.Source) && r.Selection == current.Selection
}
