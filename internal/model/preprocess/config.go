package preprocess

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"
)

// config is a JSON object in a file. The zero value stands for one that does not exist.
type config struct {
	path    string
	entries map[string]json.RawMessage
}

func (c config) exists() bool { return c.entries != nil }

// has reports whether the key has a value other than null.
func (c config) has(key string) bool {
	return c.entries[key] != nil && string(c.entries[key]) != "null"
}

// text returns the key's string, or "" if it has none.
func (c config) text(key string) (text string) {
	_ = json.Unmarshal(c.entries[key], &text)
	return text
}

// child returns the object under a key.
func (c config) child(key string) (config, error) {
	child := config{path: c.path}
	err := c.decode(map[string]any{key: &child.entries})
	return child, err
}

// decode stores each key's value in its target. A key that is missing or null leaves its target as it is.
func (c config) decode(targets map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(targets)) {
		if c.has(key) && json.Unmarshal(c.entries[key], targets[key]) != nil {
			return fmt.Errorf("%s: %s is not valid", c.path, c.quote(key))
		}
	}
	return nil
}

// quote returns a key and the start of its value, for a message.
func (c config) quote(key string) string {
	var value bytes.Buffer
	_ = json.Compact(&value, c.entries[key]) // the value has been read as JSON
	return fmt.Sprintf("%q: %.80s", key, value.String())
}

var errOutOfRange = errors.New("out of range")

// length is a number of pixels, or 0 for none.
type length int

func (l *length) UnmarshalJSON(data []byte) error {
	// This bound keeps products of lengths far from overflow.
	const maxLength = 1 << 20
	var number float64
	if err := json.Unmarshal(data, &number); err != nil {
		return err
	}
	if number < 0 || number > maxLength || number != math.Trunc(number) {
		return errOutOfRange
	}
	*l = length(number)
	return nil
}

// fraction is the share of a resized picture that a crop keeps, or 0 for none. Above 1, the picture gets a border.
type fraction float64

const minFraction, maxFraction = 0.01, 100

func (f *fraction) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*float64)(f)); err != nil {
		return err
	}
	if *f != 0 && (*f < minFraction || *f > maxFraction) {
		return errOutOfRange
	}
	return nil
}

// before returns the length of which this fraction is kept. It truncates with no allowance for rounding error, as the
// libraries do.
func (f fraction) before(kept int) int { return max(int(float64(kept)/float64(f)), 1) }

// numbers is a JSON list of numbers, or a single number.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	*n = nil // a default's list may be shared
	return json.Unmarshal(data, (*[]float64)(n))
}

// size is a size in any of transformers' forms: an object, a pair of height and width, or in older files one number.
type size struct {
	// exact has the keys width and height, and limit has max_width and max_height.
	exact, limit      image.Point
	shortest, longest int
	number            int
	// isUnknown is set if the object has any other key.
	isUnknown bool
}

func square(side int) size { return size{exact: image.Pt(side, side)} }

func (s *size) UnmarshalJSON(data []byte) error {
	*s = size{}
	switch data[0] {
	case '{':
		return s.unmarshalObject(data)
	case '[':
		var sides []length
		if err := json.Unmarshal(data, &sides); err != nil || len(sides) != 2 {
			return errOutOfRange
		}
		s.exact = image.Pt(int(sides[1]), int(sides[0]))
		return nil
	}
	return json.Unmarshal(data, (*length)(&s.number))
}

func (s *size) unmarshalObject(data []byte) error {
	var object config
	if err := json.Unmarshal(data, &object.entries); err != nil {
		return err
	}
	targets := map[string]any{
		"width": (*length)(&s.exact.X), "height": (*length)(&s.exact.Y),
		"max_width": (*length)(&s.limit.X), "max_height": (*length)(&s.limit.Y),
		"shortest_edge": (*length)(&s.shortest), "longest_edge": (*length)(&s.longest),
	}
	for key := range object.entries {
		s.isUnknown = s.isUnknown || targets[key] == nil && object.has(key)
	}
	return object.decode(targets)
}

// sides returns the width and height of a size that must have both, such as a crop's.
func (s size) sides() image.Point {
	if s.number > 0 {
		return image.Pt(s.number, s.number)
	}
	return s.exact
}

func hasArea(size image.Point) bool { return size.X > 0 && size.Y > 0 }
