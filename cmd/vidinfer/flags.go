package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
)

// inputFlags are those of every command that reads video.
type inputFlags struct {
	*options.Reading
	flags  *pflag.FlagSet
	report string
	job    jobFlags
	// alsoRead are files such as lists, which no output may overwrite either.
	alsoRead []source.Input
}

func addInputFlags(flags *pflag.FlagSet, fields source.Fields) *inputFlags {
	f := &inputFlags{Reading: options.AddReading(flags, fields), flags: flags}
	flags.StringVar(&f.report, "report", "", "write a JSON line for each input to `FILE`")
	return f
}

// needInputs also catches the value of a switch, which without an equals sign would be taken for a file.
func needInputs(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("give an INPUT: a video, an image, a folder, a URL, a camera, - or @LIST")
	}
	for _, word := range []string{"true", "false"} {
		if !slices.Contains(args, word) {
			continue
		}
		if _, err := os.Stat(word); err != nil {
			return fmt.Errorf("%q is not an input: a switch takes its value after an equals sign, as in --antialias=%[1]s", word)
		}
	}
	return nil
}

// inputs checks the flags and expands the arguments. Folders are read without the job's own outputs.
func (f *inputFlags) inputs(args []string, outputs ...string) ([]source.Input, error) {
	inputs, err := f.Inputs(args)
	if err != nil {
		return nil, wrongCall{err}
	}
	for _, arg := range args {
		if list, isList := strings.CutPrefix(arg, "@"); isList {
			f.alsoRead = append(f.alsoRead, source.Input{Path: list})
		}
	}
	inputs = withoutOutputs(inputs, outputs)
	isStdin := func(in source.Input) bool { return in.Path == "-" }
	switch first := slices.IndexFunc(inputs, isStdin); {
	case len(inputs) == 0:
		return nil, errors.New("the inputs hold nothing but the output")
	case first < 0:
	case slices.ContainsFunc(inputs[first+1:], isStdin):
		return nil, wrongCall{errors.New("standard input can be read only once")}
	case f.Config.Source.Count > 0:
		return nil, wrongCall{errors.New("--count needs to know the length, so it cannot read standard input")}
	}
	return inputs, nil
}

func withoutOutputs(inputs []source.Input, outputs []string) []source.Input {
	for _, output := range outputs {
		written, err := os.Stat(output)
		if err != nil {
			continue
		}
		// An output folder that is also the input folder hides nothing.
		inputs = slices.DeleteFunc(inputs, func(in source.Input) bool {
			for path := in.Path; in.Folder != "" && path != filepath.Clean(in.Folder) && path != filepath.Dir(path); path = filepath.Dir(path) {
				if info, err := os.Stat(path); err == nil && info.IsDir() && os.SameFile(info, written) {
					return true
				}
			}
			return false
		})
	}
	return inputs
}

func specOf(tensor *options.Tensor) (convert.Spec, error) {
	spec, err := tensor.Checked()
	if err != nil {
		return spec, wrongCall{err}
	}
	return spec, nil
}
