package options

import (
	"cmp"
	"image"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// Tensor is the flags that describe a tensor.
type Tensor struct {
	convert.Spec
	size      image.Point
	antialias bool
	tonemap   string
	flags     *pflag.FlagSet
}

// AddTensor adds them.
func AddTensor(flags *pflag.FlagSet) *Tensor {
	f := &Tensor{flags: flags}
	Parsed(flags, &f.size, "size", "WxH", parseSize, "the size of each frame (default: each input's first picture's)")
	Word(flags, &f.Fit, "fit", convert.Stretch, "stretch, letterbox, pad or crop")
	Parsed(flags, &f.CropFraction, "crop-fraction", "F", Ratio, "the share that --fit crop keeps, such as 0.875")
	Word(flags, &f.Filter, "filter", convert.Bilinear, "nearest, bilinear, bicubic, area or lanczos")
	flags.BoolVar(&f.antialias, "antialias", true, "widen the filter when shrinking, as Pillow does; false is like OpenCV")
	Word(flags, &f.DType, "dtype", interop.F32, "u8, f16, bf16 or f32")
	Word(flags, &f.Layout, "layout", convert.NCHW, "nchw or nhwc; for a video model also ncthw")
	Word(flags, &f.Channels, "channels", convert.RGB, "rgb, bgr or gray")
	Parsed(flags, &f.Scale, "scale", "LIST", parseNumbers, "floats are (scale × x − mean) / std, with x from 0 to 1 (default 1)")
	Parsed(flags, &f.Mean, "mean", "LIST", parseNumbers, "one number, or one for each channel (default 0)")
	Parsed(flags, &f.Std, "std", "LIST", parseNumbers, "one number, or one for each channel (default 1)")
	flags.Uint8Var(&f.Pad, "pad", 0, "the padding's `LEVEL`, from 0 to 255, before normalising")
	Word(flags, &f.tonemap, "tonemap", "auto", "auto makes PQ, HLG and wide gamuts into SDR BT.709; none leaves them")
	return f
}

func (f *Tensor) given() convert.Spec {
	spec := f.Spec
	spec.Width, spec.Height, spec.NoAntialias, spec.NoToneMap = f.size.X, f.size.Y, !f.antialias, f.tonemap == "none"
	return spec
}

func (f *Tensor) checkToneMap() error { return choice.Check("tonemap", f.tonemap, "auto", "none") }

// Checked returns the spec, if it is valid.
func (f *Tensor) Checked() (convert.Spec, error) {
	if err := cmp.Or(f.given().Validate(), f.checkToneMap()); err != nil {
		return convert.Spec{}, err
	}
	return f.given(), nil
}

// Override changes in a model's spec only what was given.
func (f *Tensor) Override(spec *convert.Spec) {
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

// CheckOverrides finds what is wrong with the flags whatever the model.
func (f *Tensor) CheckOverrides() error {
	spec := convert.Spec{Fit: convert.Crop, ClipLength: 1}
	f.Override(&spec)
	return cmp.Or(spec.Validate(), f.checkToneMap())
}
