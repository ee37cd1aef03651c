package source

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// datasetLine is a JSON line of a dataset's list, with its keys in lower case. Such a line has keys of the dataset's
// own, such as a caption, so it is read as a table's row is, and unknown keys are no error.
type datasetLine map[string]json.RawMessage

func readDatasetLine(text string) (datasetLine, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		return nil, fmt.Errorf("want one JSON object on a line: %w", err)
	}
	line := datasetLine{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		line[strings.ToLower(key)] = values[key]
	}
	return line, nil
}

func (line datasetLine) keys() []string { return slices.Sorted(maps.Keys(line)) }

// text returns "" unless the key's value is a string.
func (line datasetLine) text(key string) (text string) {
	_ = json.Unmarshal(line[key], &text)
	return text
}

func (l lister) parseDatasetJSON(text string) (in Input, _ error) {
	line, err := readDatasetLine(text)
	if err != nil {
		return in, err
	}
	var (
		table  listTable
		fields []string
	)
	for _, key := range line.keys() {
		if inputColumn.MatchString(key) && line.text(key) != "" {
			table.columns = append(table.columns, key)
			fields = append(fields, line.text(key))
		}
	}
	if fields == nil {
		return in, fmt.Errorf(`none of its keys (%s) gives its video: want a path in "input", "video", "path" or "file"`,
			strings.Join(line.keys(), ", "))
	}
	if in.Path, err = table.findPath(fields, l.wanted); err != nil {
		return in, err
	}
	if line.text("input") != "" {
		in.Name = line.text("name")
	}
	return in.withFields(flagText(line["start"]), flagText(line["end"]), flagText(line["roi"]))
}

// label never guesses at another key, since each line may have keys of its own.
func (line datasetLine) label(key string) (string, error) {
	value, hasKey := line[strings.ToLower(key)]
	if !hasKey {
		return "", fmt.Errorf("it has no key %q: the label column may be any of %s", key, strings.Join(line.keys(), ", "))
	}
	items := itemsOf(value)
	if len(items) != 1 || items[0][0] == '{' || items[0][0] == '[' {
		return "", fmt.Errorf("its label is %s: want one name or one number", value)
	}
	if flagText(items[0]) == nil {
		return "", errNoLabel
	}
	return scalarText(items[0]), nil
}
