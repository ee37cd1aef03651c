package kernel

import (
	_ "embed" // for the header
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
)

const (
	// buildOptions keep the arguments' types, so that they can be checked against the parameters, and silence warnings.
	buildOptions   = "-cl-kernel-arg-info -w"
	defaultVersion = "-cl-std=CL1.2"

	maxSourceBytes = 16 << 20
)

//go:embed kernels/vidinfer.h
var header string

// Header returns the OpenCL C helpers that are compiled in front of every [Source]. If you build a program yourself,
// put the header in front of its source.
func Header() string { return header }

// Source is OpenCL C.
type Source struct {
	// Name is the file name in the compiler's messages. The default is "kernel.cl".
	Name string
	Text string
}

// ReadSource reads a file of OpenCL C.
func ReadSource(path string) (Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return Source{}, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxSourceBytes+1))
	if err != nil {
		return Source{}, err
	}
	source := Source{Name: path, Text: string(text)}
	if err := source.check(); err != nil {
		return Source{}, fmt.Errorf("%s: %w", path, err)
	}
	return source, nil
}

func (s Source) check() error {
	switch {
	case strings.TrimSpace(s.Text) == "":
		return errors.New("the source is empty")
	case len(s.Text) > maxSourceBytes || strings.ContainsRune(s.Text, 0):
		return errors.New("it is not OpenCL C: want UTF-8 text of 16 MiB at most")
	}
	return nil
}

// name returns the source's name, made safe to stand between the quotes of a #line directive.
func (s Source) name() string {
	if s.Name == "" {
		return "kernel.cl"
	}
	return strings.Map(func(r rune) rune {
		if r == '"' || r == '\\' || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(s.Name, "_"))
}

// text returns the source without a byte order mark.
func (s Source) text() string { return strings.TrimPrefix(s.Text, "\uFEFF") }

func (s Source) build(context *cl.Context, options string) (*cl.UserProgram, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if !strings.Contains(options, "-cl-std=") {
		options += " " + defaultVersion
	}
	preamble := fmt.Sprintf("#line 1 \"vidinfer.h\"\n%s#line 1 \"%s\"\n", header, s.name())
	program, err := context.BuildUser(preamble+s.text(), buildOptions+" "+options)
	if err != nil {
		return nil, errors.New(s.renumber(err.Error(), strings.Count(preamble, "\n")))
	}
	return program, nil
}

var nvidiaLocation = regexp.MustCompile(`<kernel>:\d+`)

// renumber corrects the file names and line numbers in a log from NVIDIA's compiler. That compiler ignores #line, so
// its numbers include the lines of the preamble.
func (s Source) renumber(log string, preambleLines int) string {
	return nvidiaLocation.ReplaceAllStringFunc(log, func(location string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(location, "<kernel>:"))
		if line <= preambleLines {
			return fmt.Sprintf("vidinfer.h:%d", line-1)
		}
		return fmt.Sprintf("%s:%d", s.name(), line-preambleLines)
	})
}
