package options

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/source/raw"
)

// rawFlags describe headerless frames.
type rawFlags struct {
	raw.Config
	// parsed has the format and the size, from --raw.
	parsed raw.Config
	// details are the flags that have no meaning without --raw.
	details *pflag.FlagSet
}

func addRawFlags(flags *pflag.FlagSet) *rawFlags {
	details := pflag.NewFlagSet("", pflag.ContinueOnError)
	details.SortFlags = false
	f := &rawFlags{details: details}
	Parsed(flags, &f.parsed, "raw", "FORMAT:WxH", raw.Parse,
		"read headerless frames, such as nv12:1920x1080; other formats include p010, tp10, yuyv and mipi10")
	Parsed(flags, &f.FrameRate, "frame-rate", "F", Ratio,
		"the frame rate of raw frames, or of numbered pictures such as frame_%04d.png (default 25)")
	Parsed(details, &f.Pitch, "pitch", "BYTES", Positive, "the distance from one row to the next (default: no padding)")
	Parsed(details, &f.PlaneRows, "plane-rows", "N", Positive,
		"the rows of luma before the chroma starts (default: the height)")
	Parsed(details, &f.FrameBytes, "frame-bytes", "N", Positive,
		"the distance from one frame to the next (default: the size of its planes)")
	Word(details, &f.Color.Transfer, "transfer", "", "the transfer function: sdr (the default), pq or hlg")
	Word(details, &f.Mosaic.Pattern, "bayer", "", "a Bayer format's pattern: rggb (the default), bggr, grbg or gbrg")
	details.IntVar(&f.Mosaic.Black, "black-level", 0, "the `SAMPLE` value that is black in a Bayer format")
	Parsed(details, &f.Mosaic.White, "white-level", "SAMPLE", Positive,
		"the sample value that is white in a Bayer format (default: the largest)")
	Parsed(details, &f.Mosaic.Gains, "white-balance", "R,G,B", parseGains,
		"the gain of each colour in a Bayer format (default 1,1,1)")
	flags.AddFlagSet(details)
	return f
}

func parseGains(text string) ([3]float64, error) {
	gains, err := parseNumbers(text)
	if err != nil || len(gains) != 3 || !(slices.Min(gains) > 0) {
		return [3]float64{}, errors.New("want three gains above 0, such as 1.9,1,1.6")
	}
	return [3]float64(gains), nil
}

// config returns the description of the frames, or nil if --raw was not given.
func (f *rawFlags) config() (config *raw.Config, err error) {
	if f.parsed.Format != "" {
		f.Format, f.Width, f.Height = f.parsed.Format, f.parsed.Width, f.parsed.Height
		return &f.Config, nil
	}
	f.details.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s needs --raw", flag.Name)
		}
	})
	return nil, err
}
