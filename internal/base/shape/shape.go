// Package shape reads and checks the lines and zones of events. Flags and list files both give them as text, in the
// form NAME=X,Y,X,Y,….
package shape

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameLength = 100
	maxCorners    = 1000
	maxCoordinate = 1e6
)

// Point is x and y, in the picture's pixels.
type Point = [2]float64

// Kind tells lines from zones.
type Kind string

// The kinds.
const (
	Line Kind = "line"
	Zone Kind = "zone"
)

// Shape is a named line or zone.
type Shape struct {
	Name   string
	Points []Point
}

// ParseAll reads and checks shapes whose names must all differ.
func (k Kind) ParseAll(texts []string) (shapes []Shape, err error) {
	for _, text := range texts {
		s, err := k.parse(text)
		if err != nil {
			return nil, err
		}
		shapes = append(shapes, s)
	}
	return shapes, k.CheckAll(shapes)
}

func (k Kind) parse(text string) (Shape, error) {
	at := strings.LastIndexByte(text, '=')
	if at < 0 {
		return Shape{}, fmt.Errorf("%s %q: want %s", k, text, k.form())
	}
	s := Shape{Name: strings.TrimSpace(text[:at])}
	fields := strings.Split(text[at+1:], ",")
	if strings.TrimSpace(text[at+1:]) == "" {
		fields = nil
	}
	var numbers []float64
	for _, field := range fields {
		number, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil {
			return s, fmt.Errorf("%s %q: %q is not a number", k, s.Name, field)
		}
		numbers = append(numbers, number)
	}
	if len(numbers)%2 != 0 {
		return s, fmt.Errorf("%s %q: it has %d numbers, and each point needs two: want %s", k, s.Name, len(numbers), k.form())
	}
	for pair := range slices.Chunk(numbers, 2) {
		s.Points = append(s.Points, Point(pair))
	}
	return s, nil
}

func (k Kind) form() string {
	if k == Line {
		return "NAME=X1,Y1,X2,Y2"
	}
	return "NAME=X,Y,X,Y,X,Y,…"
}

// CheckAll reports the first thing that is wrong with the shapes, and names the shape.
func (k Kind) CheckAll(shapes []Shape) error {
	isTaken := map[string]bool{}
	for _, s := range shapes {
		err := k.check(s)
		if isTaken[s.Name] {
			err = errors.New("the name is given twice")
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", k, s.Name, err)
		}
		isTaken[s.Name] = true
	}
	return nil
}

func (k Kind) check(s Shape) error {
	if err := checkName(s.Name); err != nil {
		return err
	}
	largest := 0.0
	for _, point := range s.Points {
		for _, coordinate := range point {
			if math.IsNaN(coordinate) || math.Abs(coordinate) > maxCoordinate {
				return fmt.Errorf("%v is not a place in a picture", coordinate)
			}
			largest = max(largest, math.Abs(coordinate))
		}
	}
	check := checkZone
	if k == Line {
		check = checkLine
	}
	if err := check(s.Points); err != nil {
		return err
	}
	if largest <= 1 {
		return errors.New("it lies within one pixel: give pixels, and not fractions of the picture")
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("it needs a name")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("its name is not plain text")
	case utf8.RuneCountInString(name) > maxNameLength:
		return fmt.Errorf("its name has over %d characters", maxNameLength)
	}
	return nil
}

func checkLine(points []Point) error {
	switch {
	case len(points) != 2:
		return fmt.Errorf("it needs 2 points, and has %d: want %s", len(points), Line.form())
	case points[0] == points[1]:
		return errors.New("its two ends are the same point")
	}
	return nil
}

func checkZone(points []Point) error {
	corners := Corners(points)
	switch {
	case len(points) < 3:
		return fmt.Errorf("it needs at least 3 corners, and has %d: want %s", len(points), Zone.form())
	case len(corners) > maxCorners:
		return fmt.Errorf("it has over %d corners", maxCorners)
	case isFlat(corners):
		return errors.New("it has no area")
	case crossesItself(corners):
		return errors.New("its outline crosses itself: give the corners in order around it")
	}
	return nil
}
