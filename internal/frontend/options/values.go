package options

import (
	"errors"
	"fmt"
	"image"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/internal/base/parse"
	"github.com/vidinfer/vidinfer/source"
)

// parsed is a flag whose text goes through a function.
type parsed[T any] struct {
	target     *T
	parse      func(string) (T, error)
	text, kind string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return p.kind }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	*p.target, err = p.parse(text)
	return err
}

// Parsed adds a flag whose text goes through a function.
func Parsed[T any](flags *pflag.FlagSet, target *T, name, kind string, parse func(string) (T, error), usage string) {
	flags.Var(&parsed[T]{target: target, parse: parse, kind: kind}, name, usage)
}

// Word takes a word that the library checks.
func Word[T ~string](flags *pflag.FlagSet, target *T, name string, fallback T, usage string) {
	*target = fallback
	flags.Var(&parsed[T]{target: target, parse: func(s string) (T, error) { return T(s), nil }, text: string(fallback), kind: "WORD"}, name, usage)
}

// Positive keeps 0 from reaching the library, where it means the default.
func Positive(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number from 1")
	}
	return n, nil
}

// Ratio reads a number above 0, which may be a fraction such as 30000/1001.
func Ratio(text string) (float64, error) {
	above, below, isFraction := strings.Cut(text, "/")
	if !isFraction {
		below = "1"
	}
	numerator, err1 := strconv.ParseFloat(above, 64)
	denominator, err2 := strconv.ParseFloat(below, 64)
	if ratio := numerator / denominator; err1 == nil && err2 == nil && ratio > 0 && !math.IsInf(ratio, 0) {
		return ratio, nil
	}
	return 0, errors.New("want a number above 0, such as 2, 0.5 or 30000/1001")
}

func parseSize(text string) (image.Point, error) {
	width, height, _ := strings.Cut(strings.ToLower(text), "x")
	w, err1 := Positive(width)
	h, err2 := Positive(height)
	if err1 != nil || err2 != nil {
		return image.Point{}, errors.New("want WIDTHxHEIGHT, such as 640x640")
	}
	return image.Pt(w, h), nil
}

func parseFrames(text string) ([]int, error) {
	var frames []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 62)
		last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 62)
		if err1 != nil || err2 != nil || last < first {
			return nil, fmt.Errorf("%q is not a frame number, or a range such as 10-20", part)
		}
		if len(frames)+int(last-first) >= source.MaxCount {
			return nil, fmt.Errorf("want at most %d frames: use --start and --end for long runs", source.MaxCount)
		}
		for n := first; n <= last; n++ {
			frames = append(frames, int(n))
		}
	}
	return frames, nil
}

func parseTimes(text string) (times []time.Duration, _ error) {
	for part := range strings.SplitSeq(text, ",") {
		at, err := parse.Time(part)
		if err != nil {
			return nil, err
		}
		times = append(times, at)
	}
	return times, nil
}

// parseTolerance keeps 0 from reaching the library, where it means none.
func parseTolerance(text string) (time.Duration, error) {
	tolerance, err := parse.Time(text)
	return max(tolerance, time.Nanosecond), err
}

func parseNumbers(text string) ([]float64, error) {
	var numbers []float64
	for part := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseFloat(strings.TrimSpace(part), 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a number", part)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

// PositiveTime reads a time above 0.
func PositiveTime(text string) (time.Duration, error) {
	duration, err := parse.Time(text)
	if err == nil && duration <= 0 {
		err = errors.New("want a time above 0")
	}
	return duration, err
}

// Names reads a list with commas between.
func Names(text string) ([]string, error) {
	names := strings.Split(text, ",")
	for i := range names {
		if names[i] = strings.TrimSpace(names[i]); names[i] == "" {
			return nil, errors.New("want names with commas between them")
		}
	}
	return names, nil
}
