package source

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// listDelimiters are those that tables are saved with. The first that a line has is taken, so a space comes last.
const listDelimiters = "\t;, "

var (
	// inputColumn matches the usual names for the column of inputs.
	inputColumn = regexp.MustCompile(`^(input|source|url|path|file|video|image|clip|media)([ _-]?(path|file|name|url))*$`)
	// headerWord has none of what paths and numbers have.
	headerWord = regexp.MustCompile(`^(\pL[\pL\d _():-]*)?$`)
)

func splitFields(line string, delimiter rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes = delimiter, true
	fields, _ := reader.Read() // with lazy quotes, only an empty line fails
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	return fields
}

// listTable is a list with a header, as a dataset's CSV or TSV file has.
type listTable struct {
	delimiter rune
	columns   []string
}

// readHeader returns nil unless a line is only the names of columns.
func readHeader(line string) *listTable {
	table := &listTable{delimiter: ','}
	if at := slices.IndexFunc([]rune(listDelimiters), func(d rune) bool { return strings.ContainsRune(line, d) }); at >= 0 {
		table.delimiter = rune(listDelimiters[at])
	}
	for _, name := range splitFields(line, table.delimiter) {
		table.columns = append(table.columns, strings.ToLower(name))
		if !headerWord.MatchString(name) {
			return nil
		}
	}
	isKnown := slices.ContainsFunc(table.columns, inputColumn.MatchString)
	if exists(line) || !isKnown && (len(table.columns) < 2 || table.delimiter == ' ' || exists(splitFields(line, table.delimiter)[0])) {
		return nil
	}
	return table
}

// endsInQuotes reports whether a row has a quoted field that goes on in the next line.
func (t *listTable) endsInQuotes(row string) bool {
	const maxRowBytes = 1 << 16
	reader := csv.NewReader(strings.NewReader(row + `"`))
	reader.Comma = t.delimiter
	_, err := reader.Read()
	return err == nil && len(row) < maxRowBytes
}

// parseRow takes the input from the one column that holds a path, or else from the one that is named as such. The columns
// start, end and roi are read as a JSON line's are, and so is name beside a column called input.
func (t *listTable) parseRow(line string, wanted *regexp.Regexp) (in Input, _ error) {
	if t.endsInQuotes(line) {
		return in, errors.New("a quote is never closed")
	}
	fields := splitFields(line, t.delimiter)
	if len(t.columns) == 1 && len(fields) > 1 { // the delimiter was only a guess
		fields = []string{strings.TrimSpace(line)}
	}
	if len(fields) > len(t.columns) {
		return in, fmt.Errorf("it has %d fields, and the header has %d: put quotes around a field that holds %q", len(fields), len(t.columns), t.delimiter)
	}
	var named, paths, namedPaths []string
	for i, text := range fields {
		isNamed, isPath := text != "" && inputColumn.MatchString(t.columns[i]), namesMedia(text, wanted)
		if isNamed {
			named = append(named, text)
		}
		if isPath {
			paths = append(paths, text)
		}
		if isNamed && isPath {
			namedPaths = append(namedPaths, text)
		}
	}
	for _, candidates := range [][]string{{t.text(fields, "input")}, namedPaths, paths, named} {
		if len(candidates) > 1 {
			return in, fmt.Errorf(`both %q and %q may be its input: call the right column "input"`, redact.URL(candidates[0]), redact.URL(candidates[1]))
		}
		if len(candidates) == 1 && candidates[0] != "" {
			in.Path = candidates[0]
			break
		}
	}
	if in.Path == "" {
		return in, fmt.Errorf(`none of its columns (%s) holds a path or a URL: call the one that does "input"`, strings.Join(t.columns, ", "))
	}
	if slices.Contains(t.columns, "input") {
		in.Name = t.text(fields, "name")
	}
	optional := func(column string) *string {
		if text := t.text(fields, column); text != "" {
			return &text
		}
		return nil
	}
	return in.withFields(optional("start"), optional("end"), optional("roi"))
}

func (t *listTable) text(fields []string, column string) string {
	if at := slices.Index(t.columns, column); at >= 0 && at < len(fields) {
		return fields[at]
	}
	return ""
}

func namesMedia(text string, wanted *regexp.Regexp) bool {
	return avio.IsURL(text) || wanted.MatchString(text)
}

// pathAmongLabels finds the input in a line without a header, such as "a/b.mp4 17" or "cat,a/b.mp4". The line itself is no file.
func pathAmongLabels(line string, wanted *regexp.Regexp) (string, error) {
	if avio.IsURL(line) {
		return urlBeforeLabels(line, wanted), nil
	}
	// The path comes first, and may hold any delimiter itself.
	for end := len(line) - 1; end > 0; end-- {
		if path := line[:end]; strings.IndexByte(listDelimiters, line[end]) >= 0 && exists(expandHome(path)) && !wanted.MatchString(line) {
			return path, nil
		}
	}
	for _, delimiter := range listDelimiters {
		fields := splitFields(line, delimiter)
		paths := slices.DeleteFunc(slices.Clone(fields), func(text string) bool { return !namesMedia(text, wanted) })
		switch {
		case len(paths) > 1:
			return "", fmt.Errorf("it names both %q and %q: want one input on a line", redact.URL(paths[0]), redact.URL(paths[1]))
		case len(paths) == 1 && (exists(expandHome(paths[0])) || avio.IsURL(paths[0]) || len(fields) > 1 && !wanted.MatchString(line)):
			return paths[0], nil
		}
	}
	if len(line) > 2 && line[0] == '"' && line[len(line)-1] == '"' { // as spreadsheets and file managers copy paths
		return line[1 : len(line)-1], nil
	}
	return line, nil
}

// urlBeforeLabels cuts at a tab, or at a delimiter that follows a media file's name or comes before a last number. Any
// other may be part of the URL, or of its password.
func urlBeforeLabels(line string, wanted *regexp.Regexp) string {
	line, _, _ = strings.Cut(line, "\t")
	if fields := strings.Fields(line); len(fields) == 2 && strings.Trim(fields[1], digits) == "" {
		return fields[0]
	}
	for end, c := range line {
		if strings.ContainsRune(", ", c) && wanted.MatchString(line[:end]) && !strings.Contains(line[end:], "/") {
			return line[:end]
		}
	}
	return line
}
