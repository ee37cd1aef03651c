package source

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vidinfer/vidinfer/internal/base/parse"
)

// readList returns the inputs that a list file names. A path of "-" is standard input.
func (l lister) readList(path string) []listed {
	failed := func(err error) listed { return listed{Input: Input{Path: "@" + path, err: err}} }
	name := expandHome(path)
	if path == "-" {
		name = "/dev/stdin"
	}
	file, err := os.Open(name)
	if err != nil {
		return []listed{failed(err)}
	}
	defer func() { _ = file.Close() }()

	var (
		inputs []listed
		table  *listTable
	)
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if l.isDataset {
		const maxLineBytes = 16 << 20 // a line may hold a transcript, or a box for each frame
		lines.Buffer(nil, maxLineBytes)
	}
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.ContainsRune(line, '\r') {
			return []listed{failed(errors.New("the list's lines end with CR alone: save it with LF or CRLF"))}
		}
		if strings.ContainsRune(line, 0) {
			return []listed{failed(errors.New("the list is not text: save it as UTF-8"))}
		}
		isBlank := strings.Trim(line, `,;"`+"\t ") == ""
		if isBlank || l.isComment(line) {
			continue
		}
		if number == 1 && len(line) == len("sep=;") && strings.HasPrefix(line, "sep=") { // Excel names its delimiter
			continue
		}
		if table == nil && inputs == nil {
			table = l.readHeader(line)
			if table != nil {
				continue
			}
		}
		var in Input
		row := &listRow{list: path, number: number, table: table, text: line}
		if table != nil {
			row.text = lines.Text()
			// A quoted field, such as a caption, may hold line breaks.
			for table.endsInQuotes(row.text) && lines.Scan() {
				row.text += " " + lines.Text()
				number++
			}
			row.text = strings.Trim(row.text, " \r")
			in, err = table.parseRow(row.text, l.wanted)
		} else {
			in, err = l.parseLine(line)
		}
		if err != nil {
			inputs = append(inputs, failed(fmt.Errorf("line %d: %w", number, err)))
			continue
		}
		row.path = in.Path
		inputs = append(inputs, withRow(l.expand(in), row)...)
	}
	if err := lines.Err(); err != nil {
		return append(inputs, failed(err))
	}
	if len(inputs) == 0 {
		return []listed{failed(errors.New("the list is empty"))}
	}
	return inputs
}

// isComment also knows the comments that people add to JSON. As a path with labels, "// a note" would be the whole file
// system.
func (l lister) isComment(line string) bool {
	startsAsComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, "// ") || strings.HasPrefix(line, "//{")
	return line == "//" || startsAsComment && !l.has(line)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// expandHome does what a shell would have done to ~ and ~USER, unless a file really has that name.
func expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, hasTilde := strings.CutPrefix(first, "~")
	if !hasTilde || exists(path) {
		return path
	}
	home, err := homeOf(name)
	if err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

// homeOf returns the home folder of a user, or of the current user if the name is empty.
func homeOf(name string) (string, error) {
	if name == "" {
		return os.UserHomeDir()
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}

func (l lister) parseLine(line string) (Input, error) {
	switch {
	case l.has(line):
		return Input{Path: line}, nil
	case strings.HasPrefix(line, "{") && l.isDataset:
		return l.parseDatasetJSON(line)
	case strings.HasPrefix(line, "{"):
		return parseJSON(line)
	}
	path, err := l.pathAmongLabels(line)
	return Input{Path: path}, err
}

func parseJSON(line string) (in Input, err error) {
	var entry struct {
		Input, Name           string
		Start, End, ROI       json.RawMessage
		Lines, Zones, Classes json.RawMessage
		Label                 json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&entry)
	switch {
	case err != nil:
		return in, err
	case !json.Valid([]byte(line)):
		return in, errors.New("want one JSON object on a line")
	case entry.Input == "":
		return in, errors.New(`"input" is missing`)
	}
	in, err = Input{Path: entry.Input, Name: entry.Name}.withRules(entry.Lines, entry.Zones, entry.Classes)
	if err != nil {
		return in, err
	}
	return in.withFields(flagText(entry.Start), flagText(entry.End), flagText(entry.ROI))
}

// flagText returns a JSON number, string or array in the syntax of the command's flags. It returns nil for a missing
// value and for null.
func flagText(raw json.RawMessage) *string {
	if raw == nil || string(raw) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = strings.Trim(string(raw), "[]")
	}
	return &text
}

// withFields returns the input with the start, end and ROI that its line in a list gives. A nil argument leaves its
// field unset.
func (in Input) withFields(start, end, roi *string) (Input, error) {
	err := errors.Join(
		parseField(&in.Start, start, parse.Time),
		parseField(&in.End, end, parse.Time),
		parseField(&in.ROI, roi, parse.Box),
	)
	in.zeroStart = start != nil && in.Start == 0
	if err == nil && end != nil && in.End <= in.Start {
		err = errors.New(`"end" must be after "start"`)
	}
	return in, err
}

func parseField[T any](value *T, text *string, parse func(string) (T, error)) (err error) {
	if text != nil {
		*value, err = parse(*text)
	}
	return err
}
