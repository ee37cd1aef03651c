package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/parse"
	"github.com/vidinfer/vidinfer/source"
)

// inputFlags are those of every command that reads video.
type inputFlags struct {
	config vidinfer.Config
	flags  *pflag.FlagSet
	report string
	job    jobFlags
	raw    *rawFlags
	// alsoRead are files such as lists, which no output may overwrite either.
	alsoRead []source.Input
}

func addRouteFlags(flags *pflag.FlagSet, config *vidinfer.Config) {
	wordFlag(flags, &config.Source.Decoder, "decode", source.Auto, "auto, nvdec, vaapi[:PATH] or software")
	wordFlag(flags, &config.Device, "device", "auto", "where kernels run: auto, cuda[:N], opencl[:N] or go")
}

func addInputFlags(flags *pflag.FlagSet, fields source.Fields) *inputFlags {
	f := &inputFlags{flags: flags}
	s := &f.config.Source
	parsedFlag(flags, &s.Start, "start", "TIME", parse.Time, "skip frames before this: 90, 1m30s or 00:01:30")
	parsedFlag(flags, &s.End, "end", "TIME", parse.Time, "stop before this time")
	parsedFlag(flags, &s.Every, "every", "N", positive, "every Nth frame")
	parsedFlag(flags, &s.FPS, "fps", "F", parseRatio, "the frame on show F times a second; F may be 30000/1001")
	parsedFlag(flags, &s.Frames, "frames", "LIST", parseFrames, "those frames, such as 0,5,10-20")
	parsedFlag(flags, &s.Count, "count", "N", positive, "N evenly spread frames")
	flags.BoolVar(&s.Keyframes, "keyframes", false, "keyframes only")
	parsedFlag(flags, &s.Limit, "limit", "N", positive, "stop after N frames of each input")
	parsedFlag(flags, &s.Stream, "stream", "N", func(text string) (*int, error) {
		index, err := strconv.Atoi(text)
		return &index, errors.Unwrap(err)
	}, "the stream, by ffprobe's index (default: the largest video)")
	parsedFlag(flags, &s.ROI, "roi", "X1,Y1,X2,Y2", parse.Box, "use only this part of the picture")
	wordFlag(flags, &s.Fields, "fields", fields, "for interlaced pictures: weave or first")
	wordFlag(flags, &s.Matrix, "matrix", "", "override the colour matrix: bt601, bt709 or bt2020")
	wordFlag(flags, &s.Range, "range", "", "override the range: limited or full")
	f.raw = addRawFlags(flags)
	parsedFlag(flags, &s.Live, "live", "", func(text string) (*bool, error) {
		live, err := strconv.ParseBool(text)
		return &live, errors.Unwrap(err)
	}, "take the inputs as live, and play files in real time; --live=false takes them as files (default: guessed)")
	flags.Lookup("live").NoOptDefVal = "true"
	parsedFlag(flags, &s.Timeout, "timeout", "TIME", positiveTime, "the longest wait for a URL or a camera to open, and for each read (default 10s)")
	wordFlag(flags, &s.RTSP, "rtsp-transport", source.TCP, "tcp or udp")
	addRouteFlags(flags, &f.config)
	parsedFlag(flags, &f.config.Jobs, "jobs", "N", positive, "the most files open at once (default: 16 with NVDEC, 4 with VA-API, else one a core)")
	parsedFlag(flags, &f.config.Batch, "batch", "N", positive, "frames given to the device at a time (default: suits it)")
	flags.BoolVar(&s.Strict, "strict", false, "treat a damaged input as a failure")
	flags.StringVar(&f.report, "report", "", "write a JSON line for each input to `FILE`")
	return f
}

// inputs checks the flags and expands the arguments. Folders are read without the job's own outputs.
func (f *inputFlags) inputs(args []string, outputs ...string) (_ []source.Input, err error) {
	if f.config.Source.Raw, err = f.raw.config(); err != nil {
		return nil, wrongCall{err}
	}
	if err := f.config.Validate(); err != nil {
		return nil, wrongCall{err}
	}
	if f.flags.Changed("end") && f.config.Source.End == 0 {
		return nil, wrongCall{errors.New("--end must be after the start")}
	}
	for _, arg := range args {
		if list, isList := strings.CutPrefix(arg, "@"); isList {
			f.alsoRead = append(f.alsoRead, source.Input{Path: list})
		}
	}
	expand := source.Expand
	if f.config.Source.Raw != nil {
		expand = source.ExpandRaw
	}
	inputs := withoutOutputs(expand(args...), outputs)
	isStdin := func(in source.Input) bool { return in.Path == "-" }
	switch first := slices.IndexFunc(inputs, isStdin); {
	case len(inputs) == 0:
		return nil, errors.New("the inputs hold nothing but the output")
	case first < 0:
	case slices.ContainsFunc(inputs[first+1:], isStdin):
		return nil, wrongCall{errors.New("standard input can be read only once")}
	case f.config.Source.Count > 0:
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
