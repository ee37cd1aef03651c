package infer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextBytes, maxClasses = 64 << 20, 1 << 20

// ReadLabels reads the names of classes. A .json or .yaml file has a list, a map from index to name, or either under
// "names" or "id2label". Any other has one on each line.
func ReadLabels(path string) ([]string, error) {
	var labels []string
	text, err := readText(path)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case err != nil:
	case extension == ".json" || extension == ".yaml" || extension == ".yml" || bytes.HasPrefix(text, []byte("{")):
		labels, err = structuredLabels(text)
	default:
		labels = lineLabels(string(text))
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	if err == nil && len(labels) == 0 {
		err = errors.New("it names no class")
	}
	if err != nil {
		return nil, fmt.Errorf("labels %s: %w", path, err)
	}
	return labels, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxTextBytes:
		return nil, fmt.Errorf("it is over %d MB", maxTextBytes>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("it is not text: save it as UTF-8")
	}
	return text, nil
}

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)
	// synset is a line of ImageNet's list: WordNet's number, the name, and its synonyms.
	synset = regexp.MustCompile(`^n\d{8}\s+([^,]+)`)
)

// lineLabels keeps blank lines before the last name, since they hold the places of classes that have none.
func lineLabels(text string) []string {
	labels := lineBreak.Split(text, -1)
	for i, line := range labels {
		labels[i] = strings.TrimSpace(line)
		if name := synset.FindStringSubmatch(labels[i]); name != nil {
			labels[i] = name[1]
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

var numbered = regexp.MustCompile(`^(\d{1,6})[\s:,;]+(.+)`)

// numberedLabels returns nil unless every line starts with its class's index, and those rise from 0.
func numberedLabels(lines []string) (labels []string) {
	for _, line := range lines {
		parts := numbered.FindStringSubmatch(line)
		if parts == nil {
			return nil
		}
		index, _ := strconv.Atoi(parts[1])
		if index < len(labels) || labels == nil && index > 0 {
			return nil
		}
		labels = append(append(labels, make([]string, index-len(labels))...), parts[2])
	}
	return labels
}

// structuredLabels reads JSON, or YAML, which takes in the Python dictionaries of Ultralytics' metadata.
func structuredLabels(text []byte) (labels []string, err error) {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a long number keeps its digits
	if !json.Valid(text) || decoder.Decode(&document) != nil {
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
		name := entries[key]
		if list, ok := name.([]any); ok && len(list) > 0 { // Keras gives WordNet's number and then the name
			name = list[len(list)-1]
		} else if fields := entriesOf(name); fields != nil {
			if name = fields["name"]; name == nil {
				return nil, fmt.Errorf("class %d has no \"name\"", index)
			}
		}
		if labels = append(labels, make([]string, max(index+1-len(labels), 0))...); name != nil {
			labels[index] = fmt.Sprint(name)
		}
	}
	return labels, nil
}

// entriesOf gives a list's or a map's by their indices or keys, and nil for anything else.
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
