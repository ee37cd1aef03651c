package source

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vidinfer/vidinfer/internal/parse"
)

func readList(path string, wanted *regexp.Regexp) []Input {
	failed := func(err error) Input { return Input{Path: "@" + path, err: err} }
	name := path
	if path == "-" {
		name = "/dev/stdin"
	}
	file, err := os.Open(name)
	if err != nil {
		return []Input{failed(err)}
	}
	defer func() { _ = file.Close() }()

	var inputs []Input
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimSpace(lines.Text())
		if strings.ContainsRune(line, '\r') {
			return []Input{failed(errors.New("the list's lines end with CR alone: save it with LF or CRLF"))}
		}
		if strings.ContainsRune(line, 0) {
			return []Input{failed(errors.New("the list is not text: save it as UTF-8"))}
		}
		if line == "" || strings.HasPrefix(line, "#") && !exists(line) {
			continue
		}
		if in, err := parseLine(line); err != nil {
			inputs = append(inputs, failed(fmt.Errorf("line %d: %w", number, err)))
		} else {
			inputs = append(inputs, expand(in, wanted)...)
		}
	}
	if err := lines.Err(); err != nil {
		return append(inputs, failed(err))
	}
	if len(inputs) == 0 {
		return []Input{failed(errors.New("the list is empty"))}
	}
	return inputs
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func parseLine(line string) (in Input, err error) {
	if !strings.HasPrefix(line, "{") || exists(line) {
		if len(line) > 2 && line[0] == '"' && line[len(line)-1] == '"' { // as spreadsheets and file managers copy paths
			line = line[1 : len(line)-1]
		}
		return Input{Path: line}, nil
	}
	var entry struct {
		Input, Name     string
		Start, End, ROI json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&entry); {
	case err != nil:
		return in, err
	case !json.Valid([]byte(line)):
		return in, errors.New("want one JSON object on a line")
	case entry.Input == "":
		return in, errors.New(`"input" is missing`)
	}
	in = Input{Path: entry.Input, Name: entry.Name}
	err = errors.Join(field(&in.Start, entry.Start, parse.Time), field(&in.End, entry.End, parse.Time), field(&in.ROI, entry.ROI, parse.Box))
	in.zeroStart = entry.Start != nil && string(entry.Start) != "null" && in.Start == 0
	if err == nil && entry.End != nil && string(entry.End) != "null" && in.End <= in.Start {
		err = errors.New(`"end" must be after "start"`)
	}
	return in, err
}

// field reads a JSON number, string or array as the flag of the same name would.
func field[T any](value *T, raw json.RawMessage, parse func(string) (T, error)) (err error) {
	if raw != nil && string(raw) != "null" {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = strings.Trim(string(raw), "[]")
		}
		*value, err = parse(text)
	}
	return err
}
