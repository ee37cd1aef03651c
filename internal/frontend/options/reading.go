// Package options holds the flags that the command and the Python package share.
package options

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/base/parse"
	"github.com/vidinfer/vidinfer/source"
)

// Reading holds the flags of every call that reads video.
type Reading struct {
	Config vidinfer.Config
	flags  *pflag.FlagSet
	raw    *rawFlags
}

// AddRoute adds the flags that choose the decoder and the device.
func AddRoute(flags *pflag.FlagSet, config *vidinfer.Config) {
	addWord(flags, &config.Source.Decoder, "decode", source.Auto, respellDecoder,
		"the decoder: auto, nvdec, vaapi[:PATH] or software")
	Word(flags, &config.Device, "device", "auto",
		"where kernels run: auto, cuda[:N], opencl[:N], cpu or go; a list with commas shares the inputs among them")
}

// AddReading adds the flags that say which frames to read, and how. The default of --fields is the caller's.
func AddReading(flags *pflag.FlagSet, fields source.Fields) *Reading {
	f := &Reading{flags: flags}
	s := &f.Config.Source
	addSelection(flags, s)
	Parsed(flags, &s.Stream, "stream", "N", parseStream,
		"read the stream with this index, as ffprobe numbers them (default: the largest video)")
	Parsed(flags, &s.ROI, "roi", "X1,Y1,X2,Y2", parse.Box, "use only this part of the picture")
	Word(flags, &s.Fields, "fields", fields, "for interlaced video: weave keeps both fields, and first keeps the first")
	Word(flags, &s.Matrix, "matrix", "", "override the colour matrix: bt601, bt709 or bt2020")
	Word(flags, &s.Range, "range", "", "override the colour range: limited or full")
	f.raw = addRawFlags(flags)
	addNetwork(flags, s)
	AddRoute(flags, &f.Config)
	Parsed(flags, &f.Config.Jobs, "jobs", "N", Positive,
		"read up to N files at once (default: enough for the GPU's decoders, or else one for each core)")
	Parsed(flags, &f.Config.Batch, "batch", "N", Positive,
		"give the device N frames at a time (default: chosen for the device)")
	flags.BoolVar(&s.Strict, "strict", false, "treat a damaged input as a failure")
	return f
}

func addSelection(flags *pflag.FlagSet, s *source.Config) {
	Parsed(flags, &s.Start, "start", "TIME", parse.Time, "skip the frames before this time, such as 90, 1m30s or 00:01:30")
	Parsed(flags, &s.End, "end", "TIME", parse.Time, "stop before this time")
	Parsed(flags, &s.Every, "every", "N", Positive, "take every Nth frame")
	Parsed(flags, &s.FPS, "fps", "F", Ratio, "take F frames a second; F may be a fraction, such as 30000/1001")
	Parsed(flags, &s.Frames, "frames", "LIST", parseFrames, "take the frames with these numbers, such as 0,5,10-20")
	Parsed(flags, &s.Times, "times", "LIST", parseTimes, "take the frame that is shown at each time, such as 0.5,6.02")
	Parsed(flags, &s.Tolerance, "tolerance", "TIME", parseTolerance,
		"with --times: take the nearest frame instead, which must be this close")
	Parsed(flags, &s.Count, "count", "N", Positive, "take N evenly spread frames")
	flags.BoolVar(&s.Keyframes, "keyframes", false, "take only keyframes")
	Parsed(flags, &s.Limit, "limit", "N", Positive, "stop after N frames of each input")
}

func addNetwork(flags *pflag.FlagSet, s *source.Config) {
	Parsed(flags, &s.Live, "live", "", parseLive,
		"treat the inputs as live, and play files in real time; --live=false treats them as files (default: guessed)")
	flags.Lookup("live").NoOptDefVal = "true"
	Parsed(flags, &s.Timeout, "timeout", "TIME", PositiveTime,
		"wait this long for a URL or a camera to open, and for each read (default 10s)")
	Word(flags, &s.RTSPTransport, "rtsp-transport", source.TCP, "how RTSP carries the video: tcp or udp")
	flags.BoolVar(&s.Insecure, "insecure", false,
		"accept any TLS certificate from an input's server, such as a camera's self-signed certificate")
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

// Expand turns arguments, which may be folders or lists, into inputs.
func (f *Reading) Expand(args ...string) []source.Input {
	if f.Config.Source.Raw != nil {
		return source.RawInputs(args...)
	}
	return source.Inputs(args...)
}

// CheckFrameRate refuses --frame-rate if it applies to none of the inputs, since the user may have meant --fps.
func (f *Reading) CheckFrameRate(inputs []source.Input) error {
	isPattern := func(in source.Input) bool { return strings.Contains(in.Path, "%") }
	if f.raw.FrameRate == 0 || len(inputs) == 0 {
		return nil
	}
	if f.Config.Source.Raw != nil || slices.ContainsFunc(inputs, isPattern) {
		return nil
	}
	return errors.New("--frame-rate needs --raw, or numbered pictures such as frame_%04d.png")
}
