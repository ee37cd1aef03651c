package main

import (
	"cmp"
	"image"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// specFlags describe a tensor.
type specFlags struct {
	convert.Spec
	size      image.Point
	antialias bool
	tonemap   string
	flags     *pflag.FlagSet
}

func addSpecFlags(flags *pflag.FlagSet) *specFlags {
	f := &specFlags{flags: flags}
	parsedFlag(flags, &f.size, "size", "WxH", parseSize, "the size of each frame (default: each input's first picture's)")
	wordFlag(flags, &f.Fit, "fit", convert.Stretch, "stretch, letterbox, pad or crop")
	parsedFlag(flags, &f.CropFraction, "crop-fraction", "F", parseRatio, "the share that --fit crop keeps, such as 0.875")
	wordFlag(flags, &f.Filter, "filter", convert.Bilinear, "nearest, bilinear, bicubic, area or lanczos")
	flags.BoolVar(&f.antialias, "antialias", true, "widen the filter when shrinking, as Pillow does; false is like OpenCV")
	wordFlag(flags, &f.DType, "dtype", interop.F32, "u8, f16, bf16 or f32")
	wordFlag(flags, &f.Layout, "layout", convert.NCHW, "nchw or nhwc; for a video model also ncthw")
	wordFlag(flags, &f.Channels, "channels", convert.RGB, "rgb, bgr or gray")
	parsedFlag(flags, &f.Scale, "scale", "LIST", parseNumbers, "floats are (scale × x − mean) / std, with x from 0 to 1 (default 1)")
	parsedFlag(flags, &f.Mean, "mean", "LIST", parseNumbers, "one number, or one for each channel (default 0)")
	parsedFlag(flags, &f.Std, "std", "LIST", parseNumbers, "one number, or one for each channel (default 1)")
	flags.Uint8Var(&f.Pad, "pad", 0, "the padding's `LEVEL`, from 0 to 255, before normalising")
	wordFlag(flags, &f.tonemap, "tonemap", "auto", "auto makes PQ and HLG into SDR BT.709; none leaves them")
	return f
}

func (f *specFlags) given() convert.Spec {
	spec := f.Spec
	spec.Width, spec.Height, spec.NoAntialias, spec.NoToneMap = f.size.X, f.size.Y, !f.antialias, f.tonemap == "none"
	return spec
}

func (f *specFlags) checkToneMap() error { return choice.Check("tonemap", f.tonemap, "auto", "none") }

func (f *specFlags) spec() (convert.Spec, error) {
	if err := cmp.Or(f.given().Validate(), f.checkToneMap()); err != nil {
		return convert.Spec{}, wrongCall{err}
	}
	return f.given(), nil
}

// override changes in a model's spec only what was given.
func (f *specFlags) override(spec *convert.Spec) {
	given := f.given()
	for name, set := range map[string]func(){
		"size":      func() { spec.Width, spec.Height = given.Width, given.Height },
		"fit":       func() { spec.Fit, spec.CropFraction = given.Fit, given.CropFraction },
		"filter":    func() { spec.Filter = given.Filter },
		"antialias": func() { spec.NoAntialias = given.NoAntialias },
		"dtype":     func() { spec.DType = given.DType },
		"layout":    func() { spec.Layout = given.Layout },
		"channels":  func() { spec.Channels = given.Channels },
		"scale":     func() { spec.Scale = given.Scale },
		"mean":      func() { spec.Mean = given.Mean },
		"std":       func() { spec.Std = given.Std },
		"pad":       func() { spec.Pad = given.Pad },
		"tonemap":   func() { spec.NoToneMap = given.NoToneMap },

		"crop-fraction": func() { spec.CropFraction = given.CropFraction },
	} {
		if f.flags.Changed(name) {
			set()
		}
	}
}

// checkOverrides finds what is wrong with the flags whatever the model.
func (f *specFlags) checkOverrides() error {
	spec := convert.Spec{Fit: convert.Crop, Clip: 1}
	f.override(&spec)
	return cmp.Or(spec.Validate(), f.checkToneMap())
}
