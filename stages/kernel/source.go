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
	// buildOptions keep what is needed to check the arguments.
	buildOptions   = "-cl-kernel-arg-info -w"
	defaultVersion = "-cl-std=CL1.2"

	maxSourceBytes = 16 << 20
)

//go:embed kernels/vidinfer.h
var header string

// Header returns the helpers that come before every [Source]. Put it before a program that you build yourself.
func Header() string { return header }

// Source is OpenCL C.
type Source struct {
	// Name stands beside the line numbers in the compiler's messages. The default is "kernel.cl".
	Name string
	Text string
}

// ReadSource reads a file.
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

// name is safe between the quotes of a #line.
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

func (s Source) text() string { return strings.TrimPrefix(s.Text, "\uFEFF") }

func (s Source) build(context *cl.Context, options string) (*cl.UserProgram, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if !strings.Contains(options, "-cl-std=") {
		options += " " + defaultVersion
	}
	before := fmt.Sprintf("#line 1 \"vidinfer.h\"\n%s#line 1 \"%s\"\n", header, s.name())
	program, err := context.BuildUser(before+s.text(), buildOptions+" "+options)
	if err != nil {
		return nil, errors.New(s.renumber(err.Error(), strings.Count(before, "\n")))
	}
	return program, nil
}

var nvidiaPlace = regexp.MustCompile(`<kernel>:\d+`)

// renumber corrects a log of NVIDIA's, which ignores #line and so counts the lines before the user's.
func (s Source) renumber(log string, before int) string {
	return nvidiaPlace.ReplaceAllStringFunc(log, func(place string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(place, "<kernel>:"))
		if line <= before {
			return fmt.Sprintf("vidinfer.h:%d", line-1)
		}
		return fmt.Sprintf("%s:%d", s.name(), line-before)
	})
}
