package modelfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/internal/base/textfile"
)

const maxClasses = 1 << 20

// ReadLabels reads the names of classes. A .json or .yaml file holds a list or a map from index to name, at its top
// or under "names" or "id2label". Any other file has one name on each line.
func ReadLabels(path string) ([]string, error) {
	labels, err := readLabels(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err // the path would be in the message twice
	}
	if err != nil {
		return nil, fmt.Errorf("labels %s: %w", path, err)
	}
	if len(labels) == 0 {
		return nil, fmt.Errorf("labels %s: it names no class", path)
	}
	return labels, nil
}

func readLabels(path string) ([]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(path))
	if slices.Contains([]string{".json", ".yaml", ".yml"}, extension) || bytes.HasPrefix(text, []byte("{")) {
		return structuredLabels(text)
	}
	return lineLabels(string(text)), nil
}

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
	// synsetLine matches a line of ImageNet's list: a WordNet ID, the name, and the name's synonyms.
	synsetLine = regexp.MustCompile(`^n\d{8}\s+([^,]+)`)
	// numberedLine matches a class's index, followed by its name.
	numberedLine = regexp.MustCompile(`^(\d{1,6})[\s:,;]+(.+)`)
)

// lineLabels reads one name from each line. A blank line before the last name stands for a class without a name.
func lineLabels(text string) []string {
	labels := lineBreak.Split(text, -1)
	for i, line := range labels {
		labels[i] = strings.TrimSpace(line)
		if parts := synsetLine.FindStringSubmatch(labels[i]); parts != nil {
			labels[i] = parts[1]
		}
	}
	for len(labels) > 0 && labels[len(labels)-1] == "" {
		labels = labels[:len(labels)-1]
	}
	if byIndex := numberedLabels(labels); byIndex != nil {
		return byIndex
	}
	return labels
}

// numberedLabels returns nil unless every line starts with its class's index, and the indices rise from 0.
func numberedLabels(lines []string) (labels []string) {
	for i, line := range lines {
		parts := numberedLine.FindStringSubmatch(line)
		if parts == nil {
			return nil
		}
		index, _ := strconv.Atoi(parts[1]) // the pattern matched a few digits
		if index < len(labels) || i == 0 && index != 0 {
			return nil
		}
		labels = padTo(labels, index+1)
		labels[index] = parts[2]
	}
	return labels
}

// padTo appends empty names until there are at least count labels.
func padTo(labels []string, count int) []string {
	return append(labels, make([]string, max(count-len(labels), 0))...)
}

// structuredLabels reads names from JSON or YAML. The Python dictionaries in Ultralytics' metadata are valid YAML.
func structuredLabels(text []byte) (labels []string, err error) {
	document, isJSON := decodeJSON(text)
	if !isJSON {
		if err := yaml.Unmarshal(text, &document); err != nil || document == nil {
			return nil, err
		}
	}
	entries := entriesOf(document)
	for _, key := range []string{"names", "id2label", "label_names"} {
		if inner, found := entries[key]; found {
			entries = entriesOf(inner)
			break
		}
	}
	if entries == nil {
		return nil, errors.New("want a list of names, or a map from index to name")
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		index, err := strconv.Atoi(key)
		if err != nil || index < 0 || index >= maxClasses {
			return nil, fmt.Errorf("%q is not the index of a class", key)
		}
		name, ok := nameIn(entries[key])
		if !ok {
			return nil, fmt.Errorf("class %d has no \"name\"", index)
		}
		labels = padTo(labels, index+1)
		if name != nil {
			labels[index] = fmt.Sprint(name)
		}
	}
	return labels, nil
}

func decodeJSON(text []byte) (document any, ok bool) {
	if !json.Valid(text) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a name that is a long number keeps its digits
	err := decoder.Decode(&document)
	return document, err == nil
}

// nameIn returns the name in a class's entry. The entry is the name itself, an object with a "name", or Keras's list
// of a WordNet ID and the name. ok is false for an object that lacks the name.
func nameIn(entry any) (name any, ok bool) {
	if list, isList := entry.([]any); isList && len(list) > 0 {
		return list[len(list)-1], true
	}
	if fields := entriesOf(entry); fields != nil {
		return fields["name"], fields["name"] != nil
	}
	return entry, true
}

// entriesOf returns a map's entries by key, or a list's entries by index. It returns nil for any other value.
func entriesOf(value any) map[string]any {
	entries := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		return value
	case map[any]any:
		for key, entry := range value {
			entries[fmt.Sprint(key)] = entry
		}
	case []any:
		for index, entry := range value {
			entries[strconv.Itoa(index)] = entry
		}
	default:
		return nil
	}
	return entries
}
