package kernel

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

var (
	// commentsAndStrings matches strings so that a "/*" inside a string starts no comment. It matches the character
	// constant '"' so that the quote starts no string.
	commentsAndStrings = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'\\?"'`)
	vidinferPragma     = regexp.MustCompile(`^\s*#\s*pragma\s+vidinfer\b(.*)`)
)

// outputPragma is a transform's "#pragma vidinfer output DTYPE [LENGTH...]".
type outputPragma struct {
	dtype interop.DType
	// axes is the shape of each frame's row of the output. An axis is a number, or the name of an axis of the input.
	axes []string
}

// pragma finds the source's output pragma, without running the preprocessor. It returns the zero value if there is
// none.
func (s Source) pragma() (outputPragma, error) {
	var found outputPragma
	for i, line := range strings.Split(blankCommentsAndStrings(s.text()), "\n") {
		match := vidinferPragma.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if found.dtype != "" {
			return found, fmt.Errorf("%s:%d: the output is already declared", s.name(), i+1)
		}
		parsed, err := parsePragma(strings.Fields(match[1]))
		if err != nil {
			return found, fmt.Errorf("%s:%d: %w", s.name(), i+1, err)
		}
		found = parsed
	}
	return found, nil
}

// blankCommentsAndStrings replaces each comment with a space, and each string with an empty string. Line numbers do not
// change.
func blankCommentsAndStrings(code string) string {
	return commentsAndStrings.ReplaceAllStringFunc(code, func(match string) string {
		blank := `""`
		if match[0] == '/' {
			blank = " "
		}
		return blank + strings.Repeat("\n", strings.Count(match, "\n"))
	})
}

// parsePragma parses the words that follow "#pragma vidinfer".
func parsePragma(words []string) (outputPragma, error) {
	if len(words) < 2 || words[0] != "output" || interop.DType(words[1]).ByteSize() == 0 {
		return outputPragma{}, errors.New(
			`want "#pragma vidinfer output DTYPE [LENGTH...]", such as "output i32 256" or "output u8 height width"`)
	}
	p := outputPragma{dtype: interop.DType(words[1]), axes: words[2:]}
	smallest := p.shape(batchInfo{frames: 1, channels: 1, height: 1, width: 1})
	if product(smallest) == 0 || len(smallest) > maxRank {
		return outputPragma{}, fmt.Errorf(
			"the output's shape %v: want up to %d of channels, height, width and numbers from 1, and 2^40 elements at most",
			p.axes, maxRank-1)
	}
	return p, nil
}

// shape returns the output's shape for an input. An invalid axis gets a length that product rejects.
func (p outputPragma) shape(in batchInfo) []int {
	shape := []int{int(in.frames)}
	for _, axis := range p.axes {
		var length int
		switch axis {
		case "channels":
			length = int(in.channels)
		case "height":
			length = int(in.height)
		case "width":
			length = int(in.width)
		default:
			length, _ = strconv.Atoi(axis)
		}
		shape = append(shape, length)
	}
	return shape
}
