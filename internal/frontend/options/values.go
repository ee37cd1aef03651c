package options

import (
	"errors"
	"fmt"
	"image"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/parse"
	"github.com/vidinfer/vidinfer/source"
)

// Positive reads a whole number from 1. It refuses 0, which the library would take to mean the default.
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
	ratio := numerator / denominator
	if err1 == nil && err2 == nil && ratio > 0 && !math.IsInf(ratio, 0) {
		return ratio, nil
	}
	return 0, errors.New("want a number above 0, such as 2, 0.5 or 30000/1001")
}

func parseSize(text string) (image.Point, error) {
	width, height, _ := strings.Cut(strings.ToLower(text), "x")
	w, err1 := Positive(width)
	h, err2 := Positive(height)
	if err1 != nil || err2 != nil {
		return image.Point{}, errors.New("want WIDTHxHEIGHT, such as 640x480, or one side of a square, such as 640")
	}
	return image.Pt(w, h), nil
}

func parseFrames(text string) ([]int, error) {
	if text == "" {
		return nil, errors.New("want at least one frame number")
	}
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
	if text == "" {
		return nil, errors.New("want at least one time")
	}
	for part := range strings.SplitSeq(text, ",") {
		at, err := parse.Time(part)
		if err != nil {
			return nil, err
		}
		times = append(times, at)
	}
	return times, nil
}

// parseTolerance turns 0 into a nanosecond, since the library takes 0 to mean that no tolerance was given.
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

// Names reads a list of names that are separated by commas.
func Names(text string) ([]string, error) {
	names := strings.Split(text, ",")
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
		if names[i] == "" {
			return nil, errors.New("want names with commas between them")
		}
	}
	return names, nil
}

// parseStream returns a pointer, since stream 0 differs from no choice of stream.
func parseStream(text string) (*int, error) {
	index, err := strconv.Atoi(text)
	return &index, errors.Unwrap(err)
}

// parseLive returns a pointer, since the library guesses when neither true nor false is given.
func parseLive(text string) (*bool, error) {
	live, err := strconv.ParseBool(text)
	return &live, errors.Unwrap(err)
}
