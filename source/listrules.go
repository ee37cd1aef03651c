package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/shape"
)

// withRules returns the input with the lines, zones and classes that its JSON line gives.
func (in Input) withRules(lines, zones, classes json.RawMessage) (Input, error) {
	var lineErr, zoneErr, classErr error
	in.Lines, lineErr = readShapes(shape.Line, lines)
	in.Zones, zoneErr = readShapes(shape.Zone, zones)
	in.Classes, classErr = readClasses(classes)
	return in, cmp.Or(lineErr, zoneErr, classErr)
}

// readShapes returns checked lines or zones in the syntax of the flags. It returns nil for a missing value and for
// null, and an empty list for a value that says "none".
func readShapes(kind shape.Kind, raw json.RawMessage) (texts []string, err error) {
	switch {
	case flagText(raw) == nil:
		return nil, nil
	case raw[0] == '{':
		texts, err = shapesByName(kind, raw)
	default:
		texts, err = shapesInList(kind, raw)
	}
	if err != nil {
		return nil, err
	}
	_, err = kind.ParseAll(texts)
	return append([]string{}, texts...), err
}

// shapesByName reads an object from names to points. A map would lose their order, and hide a repeated name.
func shapesByName(kind shape.Kind, raw json.RawMessage) (texts []string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	_, _ = decoder.Token() // the opening brace, of JSON that is known to be valid
	for decoder.More() {
		name, _ := decoder.Token()
		var points json.RawMessage
		if err := decoder.Decode(&points); err != nil {
			return nil, err
		}
		text, err := shapeText(kind, fmt.Sprint(name), points)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// shapesInList reads a list, or one item alone. An item is a flag's text, or an object with a name and points.
func shapesInList(kind shape.Kind, raw json.RawMessage) (texts []string, err error) {
	for _, item := range itemsOf(raw) {
		var text string
		var named struct {
			Name   string
			Points json.RawMessage
		}
		switch {
		case json.Unmarshal(item, &text) == nil:
		case json.Unmarshal(item, &named) == nil && named.Points != nil:
			if text, err = shapeText(kind, named.Name, named.Points); err != nil {
				return nil, err
			}
		default:
			return nil, fmt.Errorf(`"%ss" needs a name and points for each %s, as in {"NAME":[X,Y,X,Y,…]}`, kind, kind)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// shapeText reads points that are a list of numbers, a list of pairs, or numbers in a string.
func shapeText(kind shape.Kind, name string, points json.RawMessage) (string, error) {
	var numbers []string
	for _, item := range itemsOf(points) {
		pair := itemsOf(item)
		if item[0] == '[' && len(pair) != 2 {
			return "", fmt.Errorf("%s %q: the point %s is not [X,Y]", kind, name, item)
		}
		for _, number := range pair {
			numbers = append(numbers, scalarText(number))
		}
	}
	return name + "=" + strings.Join(numbers, ","), nil
}

// readClasses reads a list of labels and numbers, or a string of them with commas between.
func readClasses(raw json.RawMessage) (classes []string, err error) {
	if flagText(raw) == nil {
		return nil, nil
	}
	errForm := errors.New(`"classes" needs one or more labels or numbers, as in ["person","car"]`)
	for _, item := range itemsOf(raw) {
		if isScalar := item[0] == '"' || item[0] >= '0' && item[0] <= '9'; !isScalar {
			return nil, errForm
		}
		classes = append(classes, scalarText(item))
	}
	if raw[0] == '"' {
		classes = strings.Split(classes[0], ",")
	}
	if len(classes) == 0 {
		return nil, errForm
	}
	return classes, nil
}

// itemsOf returns the items of a JSON array, and takes any other value as the only item.
func itemsOf(raw json.RawMessage) (items []json.RawMessage) {
	if raw[0] != '[' || json.Unmarshal(raw, &items) != nil {
		return []json.RawMessage{raw}
	}
	return items
}

// scalarText returns a JSON string without its quotes, and any other value as it is written.
func scalarText(raw json.RawMessage) (text string) {
	if raw[0] != '"' || json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}
