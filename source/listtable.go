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

// listDelimiters holds the delimiters that tables are saved with, in the order in which they are tried. The space comes
// last, because fields often contain spaces.
const listDelimiters = "\t;, "

var (
	// inputColumn matches the usual names for the column of inputs.
	inputColumn = regexp.MustCompile(`^(input|source|url|path|file|video|image|clip|media)([ _-]?(path|file|name|url))*$`)
	// headerWord matches a column's name. It excludes the slashes and dots of paths, and a leading digit.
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

// readHeader returns the table that a header line describes, or nil if the line is not just the names of columns.
func (l lister) readHeader(line string) *listTable {
	table := &listTable{delimiter: ','}
	for _, delimiter := range listDelimiters {
		if strings.ContainsRune(line, delimiter) {
			table.delimiter = delimiter
			break
		}
	}
	names := splitFields(line, table.delimiter)
	for _, name := range names {
		table.columns = append(table.columns, strings.ToLower(name))
		if !headerWord.MatchString(name) {
			return nil
		}
	}
	if l.has(line) {
		return nil
	}
	if slices.ContainsFunc(table.columns, inputColumn.MatchString) {
		return table
	}
	// Without a usual column name, the words may as well be a file's name, or a file's name and its labels.
	if len(names) < 2 || table.delimiter == ' ' || l.has(names[0]) {
		return nil
	}
	return table
}

// endsInQuotes reports whether a row has a quoted field that continues on the next line.
func (t *listTable) endsInQuotes(row string) bool {
	const maxRowBytes = 1 << 16
	reader := csv.NewReader(strings.NewReader(row + `"`))
	reader.Comma = t.delimiter
	_, err := reader.Read()
	return err == nil && len(row) < maxRowBytes
}

// parseRow returns the input of a table's row. The columns start, end and roi mean what they do in a JSON line. So does
// the column name, if the table also has a column called input.
func (t *listTable) parseRow(line string, wanted *regexp.Regexp) (in Input, _ error) {
	if t.endsInQuotes(line) {
		return in, errors.New("a quote is never closed")
	}
	fields := splitFields(line, t.delimiter)
	if len(t.columns) == 1 && len(fields) > 1 { // the delimiter was only a guess
		fields = []string{strings.TrimSpace(line)}
	}
	if len(fields) > len(t.columns) {
		return in, fmt.Errorf("it has %d fields, and the header has %d: put quotes around a field that holds %q",
			len(fields), len(t.columns), t.delimiter)
	}
	path, err := t.findPath(fields, wanted)
	if err != nil {
		return in, err
	}
	in.Path = path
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

// findPath returns the field that is the row's input. In order, it prefers the column called input, a field that looks
// like a path in a column with a usual name, any field that looks like a path, and any column with a usual name.
func (t *listTable) findPath(fields []string, wanted *regexp.Regexp) (string, error) {
	var named, paths, namedPaths []string
	for i, text := range fields {
		isNamed := text != "" && inputColumn.MatchString(t.columns[i])
		isPath := namesMedia(text, wanted)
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
			return "", fmt.Errorf(`both %q and %q may be its input: call the right column "input"`,
				redact.URL(candidates[0]), redact.URL(candidates[1]))
		}
		if len(candidates) == 1 && candidates[0] != "" {
			return candidates[0], nil
		}
	}
	return "", fmt.Errorf(`none of its columns (%s) holds a path or a URL: call the one that does "input"`,
		strings.Join(t.columns, ", "))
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

// pathAmongLabels finds the input in a line of a list without a header, such as "a/b.mp4 17" or "cat,a/b.mp4". The
// caller has checked that the whole line is not a file's name.
func (l lister) pathAmongLabels(line string) (string, error) {
	wanted := l.wanted
	if avio.IsURL(line) {
		return urlBeforeLabels(line, wanted), nil
	}
	endsAsMedia := wanted.MatchString(line)
	// A path at the start of the line may contain delimiters itself, so the longest existing path wins.
	for end := len(line) - 1; end > 0 && !endsAsMedia; end-- {
		isDelimiter := strings.IndexByte(listDelimiters, line[end]) >= 0
		if isDelimiter && l.has(line[:end]) {
			return line[:end], nil
		}
	}
	for _, delimiter := range listDelimiters {
		fields := splitFields(line, delimiter)
		paths := slices.DeleteFunc(slices.Clone(fields), func(text string) bool { return !namesMedia(text, wanted) })
		if len(paths) > 1 {
			return "", fmt.Errorf("it names both %q and %q: want one input on a line",
				redact.URL(paths[0]), redact.URL(paths[1]))
		}
		hasLabels := len(fields) > 1 && !endsAsMedia
		if len(paths) == 1 && (l.has(paths[0]) || avio.IsURL(paths[0]) || hasLabels) {
			return paths[0], nil
		}
	}
	if len(line) > 2 && line[0] == '"' && line[len(line)-1] == '"' { // as spreadsheets and file managers copy paths
		return line[1 : len(line)-1], nil
	}
	return line, nil
}

// urlBeforeLabels returns the URL that a line starts with. It cuts the line at a tab, before a final number, or at a
// delimiter that follows a media file's name. Any other delimiter may be part of the URL or of its password.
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
