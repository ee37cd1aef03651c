package infer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
	case extension == ".json" || extension == ".yaml" || extension == ".yml":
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
	return labels
}

// structuredLabels reads YAML, which takes in JSON and the Python dictionaries in Ultralytics' metadata.
func structuredLabels(text []byte) ([]string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	node := document.Content[0]
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if slices.Contains([]string{"names", "id2label", "label_names"}, node.Content[i].Value) {
			node = node.Content[i+1]
			break
		}
	}
	var labels []string
	if node.Kind != yaml.MappingNode {
		err := node.Decode(&labels)
		if err != nil {
			return nil, errors.New("want a list of names, or a map from index to name")
		}
		return labels, nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		index, err := strconv.Atoi(pair[0].Value)
		if err != nil || index < 0 || index >= maxClasses {
			return nil, fmt.Errorf("line %d: %q is not the index of a class", pair[0].Line, pair[0].Value)
		}
		name := pair[1]
		if len(name.Content) > 0 { // Keras gives WordNet's number and then the name
			name = name.Content[len(name.Content)-1]
		}
		labels = append(labels, make([]string, max(index+1-len(labels), 0))...)
		labels[index] = name.Value
	}
	return labels, nil
}
