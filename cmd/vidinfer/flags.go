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

const inputHelp = "An INPUT is a video, an image, a folder, a URL, a camera, - for standard input, or @LIST."

// inputFlags are the flags of every command that reads video.
type inputFlags struct {
	*options.Reading
	flags  *pflag.FlagSet
	report string
	job    jobFlags
	// alsoRead holds the other files that the job reads, such as lists and models, so that no output overwrites them.
	alsoRead []source.Input

	// arguments and outputs are what the method inputs was given, for a job that follows its lists.
	arguments []argument
	outputs   []string
	// checkOutputsFor, if set, says why the job's outputs cannot hold the results of those inputs.
	checkOutputsFor func([]source.Input) error
}

func addInputFlags(flags *pflag.FlagSet, fields source.Fields) *inputFlags {
	f := &inputFlags{Reading: options.AddReading(flags, fields), flags: flags}
	flags.StringVar(&f.report, "report", "", "write each input's status and route to `FILE`, as JSON lines")
	return f
}

// needInputs requires at least one input. It also catches "--antialias false", whose value would be taken for a file.
func needInputs(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("give an INPUT: a video, an image, a folder, a URL, a camera, - or @LIST")
	}
	for _, word := range []string{"true", "false"} {
		if !slices.Contains(args, word) {
			continue
		}
		if _, err := os.Stat(word); err != nil {
			const advice = "a switch takes its value after an equals sign, as in --antialias="
			return fmt.Errorf("%q is not an input: %s%s", word, advice, word)
		}
	}
	return options.CheckStrayTileSize(command.Flags(), args)
}

// inputs checks the flags and expands the arguments. It leaves the job's own output folders out of the inputs.
func (f *inputFlags) inputs(args []string, outputs ...string) ([]source.Input, error) {
	if err := f.Complete(); err != nil {
		return nil, usageError{err}
	}
	f.outputs = outputs
	var inputs []source.Input
	for _, arg := range args {
		expanded := withoutOutputs(f.Expand(arg), outputs)
		f.arguments = append(f.arguments, argument{arg, expanded})
		inputs = append(inputs, expanded...)
		if list, isList := strings.CutPrefix(arg, "@"); isList {
			f.alsoRead = append(f.alsoRead, source.Input{Path: list})
		}
	}
	if err := f.CheckFrameRate(inputs); err != nil {
		return nil, usageError{err}
	}
	if len(inputs) == 0 {
		return nil, errors.New("the inputs hold nothing but the output")
	}
	if err := f.checkStdin(inputs); err != nil {
		return nil, usageError{err}
	}
	return inputs, nil
}

func (f *inputFlags) checkStdin(inputs []source.Input) error {
	uses := 0
	for _, in := range inputs {
		if in.Path == "-" {
			uses++
		}
	}
	switch {
	case uses > 1:
		return errors.New("standard input can be read only once")
	case uses == 1 && f.Config.Source.Count > 0:
		return errors.New("--count needs to know the length, so it cannot read standard input")
	}
	return nil
}

// withoutOutputs removes the files that were found in an output folder, on a walk through an input folder.
func withoutOutputs(inputs []source.Input, outputs []string) []source.Input {
	for _, output := range outputs {
		if folder, err := os.Stat(output); err == nil {
			inputs = slices.DeleteFunc(inputs, func(in source.Input) bool { return wasFoundIn(in, folder) })
		}
	}
	return inputs
}

// wasFoundIn reports whether the folder lies between the input and the folder that the user gave. The user's folder
// itself does not count, so that a job may write into its input folder.
func wasFoundIn(in source.Input, folder os.FileInfo) bool {
	if in.Folder == "" {
		return false
	}
	top := filepath.Clean(in.Folder)
	for path := in.Path; path != top && path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

func specOf(tensor *options.Tensor) (convert.Spec, error) {
	spec, err := tensor.Checked()
	if err != nil {
		return spec, usageError{err}
	}
	return spec, nil
}
