// Package options holds the flags that the command and the Python package share.
package options

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/base/parse"
	"github.com/vidinfer/vidinfer/source"
)

// Reading is the flags of everything that reads video.
type Reading struct {
	Config vidinfer.Config
	flags  *pflag.FlagSet
	raw    *rawFlags
}

// AddRoute adds only the choice of decoder and device.
func AddRoute(flags *pflag.FlagSet, config *vidinfer.Config) {
	Word(flags, &config.Source.Decoder, "decode", source.Auto, "auto, nvdec, vaapi[:PATH] or software")
	Word(flags, &config.Device, "device", "auto", "where kernels run: auto, cuda[:N], opencl[:N], cpu or go; several with commas share the inputs")
}

// AddReading takes the default for interlaced pictures.
func AddReading(flags *pflag.FlagSet, fields source.Fields) *Reading {
	f := &Reading{flags: flags}
	s := &f.Config.Source
	Parsed(flags, &s.Start, "start", "TIME", parse.Time, "skip frames before this: 90, 1m30s or 00:01:30")
	Parsed(flags, &s.End, "end", "TIME", parse.Time, "stop before this time")
	Parsed(flags, &s.Every, "every", "N", Positive, "every Nth frame")
	Parsed(flags, &s.FPS, "fps", "F", Ratio, "the frame on show F times a second; F may be 30000/1001")
	Parsed(flags, &s.Frames, "frames", "LIST", parseFrames, "those frames, such as 0,5,10-20")
	Parsed(flags, &s.Times, "times", "LIST", parseTimes, "the frame on show at each time, such as 0.5,6.02")
	Parsed(flags, &s.Tolerance, "tolerance", "TIME", parseTolerance, "with --times: the nearest frames instead, which must be this close")
	Parsed(flags, &s.Count, "count", "N", Positive, "N evenly spread frames")
	flags.BoolVar(&s.Keyframes, "keyframes", false, "keyframes only")
	Parsed(flags, &s.Limit, "limit", "N", Positive, "stop after N frames of each input")
	Parsed(flags, &s.Stream, "stream", "N", func(text string) (*int, error) {
		index, err := strconv.Atoi(text)
		return &index, errors.Unwrap(err)
	}, "the stream, by ffprobe's index (default: the largest video)")
	Parsed(flags, &s.ROI, "roi", "X1,Y1,X2,Y2", parse.Box, "use only this part of the picture")
	Word(flags, &s.Fields, "fields", fields, "for interlaced pictures: weave or first")
	Word(flags, &s.Matrix, "matrix", "", "override the colour matrix: bt601, bt709 or bt2020")
	Word(flags, &s.Range, "range", "", "override the range: limited or full")
	f.raw = addRawFlags(flags)
	Parsed(flags, &s.Live, "live", "", func(text string) (*bool, error) {
		live, err := strconv.ParseBool(text)
		return &live, errors.Unwrap(err)
	}, "take the inputs as live, and play files in real time; --live=false takes them as files (default: guessed)")
	flags.Lookup("live").NoOptDefVal = "true"
	Parsed(flags, &s.Timeout, "timeout", "TIME", PositiveTime, "the longest wait for a URL or a camera to open, and for each read (default 10s)")
	Word(flags, &s.RTSPTransport, "rtsp-transport", source.TCP, "tcp or udp")
	flags.BoolVar(&s.Insecure, "insecure", false, "accept any input server's certificate, such as a camera's own")
	AddRoute(flags, &f.Config)
	Parsed(flags, &f.Config.Jobs, "jobs", "N", Positive, "the most files open at once (default: suits the GPU's decoders, else one a core)")
	Parsed(flags, &f.Config.Batch, "batch", "N", Positive, "frames given to the device at a time (default: suits it)")
	flags.BoolVar(&s.Strict, "strict", false, "treat a damaged input as a failure")
	return f
}

// Inputs completes and checks the config, and expands the arguments.
func (f *Reading) Inputs(args []string) ([]source.Input, error) {
	if err := f.Complete(); err != nil {
		return nil, err
	}
	inputs := f.Expand(args...)
	return inputs, f.CheckFrameRate(inputs)
}

// Complete finishes the config once the flags have been parsed, and checks it.
func (f *Reading) Complete() (err error) {
	if f.Config.Source.Raw, err = f.raw.config(); err != nil {
		return err
	}
	f.Config.Source.FrameRate = f.raw.FrameRate
	if err := f.Config.Validate(); err != nil {
		return err
	}
	if f.flags.Changed("end") && f.Config.Source.End == 0 {
		return errors.New("--end must be after the start")
	}
	return nil
}

// Expand turns arguments into inputs.
func (f *Reading) Expand(args ...string) []source.Input {
	if f.Config.Source.Raw != nil {
		return source.RawInputs(args...)
	}
	return source.Inputs(args...)
}

// CheckFrameRate refuses a rate that none of the inputs would take, since it may have been meant as --fps.
func (f *Reading) CheckFrameRate(inputs []source.Input) error {
	isPattern := func(in source.Input) bool { return strings.Contains(in.Path, "%") }
	if f.raw.FrameRate == 0 || f.Config.Source.Raw != nil || len(inputs) == 0 || slices.ContainsFunc(inputs, isPattern) {
		return nil
	}
	return errors.New("--frame-rate needs --raw, or numbered pictures such as frame_%04d.png")
}
