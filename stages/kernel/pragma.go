package kernel

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

var (
	// Strings are matched only so that a "/*" inside one starts no comment, and a quote in quotes starts no string.
	commentsAndStrings = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'\\?"'`)
	ourPragma          = regexp.MustCompile(`^\s*#\s*pragma\s+vidinfer\b(.*)`)
)

// outputPragma is a transform's "#pragma vidinfer output DTYPE [LENGTH...]".
type outputPragma struct {
	dtype interop.DType
	// axes are those of a frame's row: numbers, or names of the input's.
	axes []string
}

// pragma returns the zero value for a source that has none.
func (s Source) pragma() (found outputPragma, err error) {
	code := commentsAndStrings.ReplaceAllStringFunc(s.text(), func(skipped string) string {
		stand := " "
		if skipped[0] != '/' {
			stand = `""`
		}
		return stand + strings.Repeat("\n", strings.Count(skipped, "\n"))
	})
	for i, line := range strings.Split(code, "\n") {
		match := ourPragma.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if found.dtype != "" {
			err = errors.New("the output is already declared")
		} else {
			found, err = parsePragma(strings.Fields(match[1]))
		}
		if err != nil {
			return found, fmt.Errorf("%s:%d: %w", s.name(), i+1, err)
		}
	}
	return found, nil
}

func parsePragma(words []string) (p outputPragma, err error) {
	if len(words) < 2 || words[0] != "output" || interop.DType(words[1]).ByteSize() == 0 {
		return p, errors.New(`want "#pragma vidinfer output DTYPE [LENGTH...]", such as "output i32 256" or "output u8 height width"`)
	}
	p = outputPragma{dtype: interop.DType(words[1]), axes: words[2:]}
	if product(p.shape(batchInfo{frames: 1, channels: 1, height: 1, width: 1})) == 0 || len(p.axes) >= maxRank {
		return p, fmt.Errorf("the output's shape %v: want up to %d of channels, height, width and numbers from 1, and 2^40 elements at most", p.axes, maxRank-1)
	}
	return p, nil
}

// shape has a 0 for an axis that makes no sense.
func (p outputPragma) shape(in batchInfo) []int {
	shape := []int{int(in.frames)}
	for _, axis := range p.axes {
		length, _ := strconv.Atoi(axis)
		if i := slices.Index([]string{"channels", "height", "width"}, axis); i >= 0 {
			length = int([]int32{in.channels, in.height, in.width}[i])
		}
		shape = append(shape, length)
	}
	return shape
}
