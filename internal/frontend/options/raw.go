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
	// parsed has the format and size.
	parsed  raw.Config
	details *pflag.FlagSet
}

func addRawFlags(flags *pflag.FlagSet) *rawFlags {
	f := &rawFlags{details: pflag.NewFlagSet("", pflag.ContinueOnError)}
	Parsed(flags, &f.parsed, "raw", "FORMAT:WxH", raw.Parse, "read headerless frames, such as nv12:1920x1080, p010, tp10, yuyv or mipi10")
	Parsed(flags, &f.FrameRate, "frame-rate", "F", Ratio, "frames a second, of --raw or of numbered pictures such as frame_%04d.png (default 25)")
	f.details.SortFlags = false
	Parsed(f.details, &f.Pitch, "pitch", "BYTES", Positive, "with --raw: from one row to the next (default: no padding)")
	Parsed(f.details, &f.PlaneRows, "plane-rows", "N", Positive, "with --raw: luma rows before chroma starts (default: the height)")
	Parsed(f.details, &f.FrameBytes, "frame-bytes", "N", Positive, "with --raw: from one frame to the next (default: all its planes)")
	Word(f.details, &f.Color.Transfer, "transfer", "", "with --raw: sdr (the default), pq or hlg")
	Word(f.details, &f.Mosaic.Pattern, "bayer", "", "with a Bayer format: rggb (the default), bggr, grbg or gbrg")
	f.details.IntVar(&f.Mosaic.Black, "black-level", 0, "with a Bayer format: the `SAMPLE` that is black")
	Parsed(f.details, &f.Mosaic.White, "white-level", "SAMPLE", Positive, "with a Bayer format: the sample that is white (default: the largest)")
	Parsed(f.details, &f.Mosaic.Gains, "white-balance", "R,G,B", parseGains, "with a Bayer format: each colour's gain (default 1,1,1)")
	flags.AddFlagSet(f.details)
	return f
}

func parseGains(text string) ([3]float64, error) {
	gains, err := parseNumbers(text)
	if err != nil || len(gains) != 3 || !(slices.Min(gains) > 0) {
		return [3]float64{}, errors.New("want three gains above 0, such as 1.9,1,1.6")
	}
	return [3]float64(gains), nil
}

// config returns nil without --raw.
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
