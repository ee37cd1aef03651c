package options

import (
	"cmp"
	"errors"
	"image"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// Tensor holds the flags that describe a tensor.
type Tensor struct {
	convert.Spec
	size      image.Point
	antialias bool
	tonemap   string
	flags     *pflag.FlagSet
}

// AddTensor adds the flags that describe a tensor.
func AddTensor(flags *pflag.FlagSet) *Tensor {
	f := &Tensor{flags: flags}
	size := &parsed[image.Point]{target: &f.size, respell: respellSize, parse: parseSize, placeholder: "WxH"}
	flags.Var(size, "size", "the tensor's size, or one side of a square (default: that of each input's first frame)")
	Parsed(flags, &f.ShorterSide, "shorter-side", "N", Positive,
		"scale each frame to this shorter side; a size then keeps the centre")
	Word(flags, &f.Fit, "fit", convert.Stretch, "how a frame is fitted to the size: stretch, letterbox, pad or crop")
	Parsed(flags, &f.CropFraction, "crop-fraction", "F", Ratio, "the fraction that --fit crop keeps, such as 0.875")
	Word(flags, &f.Filter, "filter", convert.Bilinear,
		"the resizing filter: nearest, bilinear, bicubic, area, lanczos or gaussian")
	flags.BoolVar(&f.antialias, "antialias", true,
		"widen the filter when shrinking, as Pillow does; --antialias=false resizes as OpenCV does")
	NumberType(flags, &f.DType, "dtype", interop.F32,
		"the type of the elements: u8, f16, bf16 or f32, or a name such as float16")
	Word(flags, &f.Layout, "layout", convert.NCHW, "the order of the axes: nchw or nhwc, or ncthw for clips")
	Word(flags, &f.Channels, "channels", convert.RGB, "the channels: rgb, bgr or gray")
	Parsed(flags, &f.Scale, "scale", "LIST", parseNumbers,
		"a float element is (scale × x − mean) / std, where x runs from 0 to 1 (default 1)")
	Parsed(flags, &f.Mean, "mean", "LIST", parseNumbers, "the mean: one number, or one for each channel (default 0)")
	Parsed(flags, &f.Std, "std", "LIST", parseNumbers,
		"the standard deviation: one number, or one for each channel (default 1)")
	flags.Uint8Var(&f.Pad, "pad", 0, "the `LEVEL` of the padding, from 0 to 255, before normalising")
	Word(flags, &f.tonemap, "tonemap", "auto", "auto converts PQ, HLG and wide gamuts to SDR BT.709; none leaves them")
	return f
}

func (f *Tensor) given() convert.Spec {
	spec := f.Spec
	spec.Width, spec.Height = f.size.X, f.size.Y
	spec.NoAntialias = !f.antialias
	spec.NoToneMap = f.tonemap == "none"
	return spec
}

// checkFlags reports the mistakes that do not show in a spec.
func (f *Tensor) checkFlags() error {
	if f.ShorterSide > 0 && (f.flags.Changed("fit") || f.flags.Changed("crop-fraction")) {
		return errors.New("--shorter-side is a fit of its own, and does not go with --fit or --crop-fraction")
	}
	return choice.Check("tonemap", f.tonemap, "auto", "none")
}

// Checked returns the spec, if it is valid.
func (f *Tensor) Checked() (convert.Spec, error) {
	if err := cmp.Or(f.checkFlags(), f.given().Validate()); err != nil {
		return convert.Spec{}, err
	}
	return f.given(), nil
}

// Override changes those fields of a model's spec whose flags were given.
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
		"shorter-side":  func() { spec.ShorterSide = given.ShorterSide },
	} {
		if f.flags.Changed(name) {
			set()
		}
	}
}

// CheckOverrides reports a flag that would be wrong for every model.
func (f *Tensor) CheckOverrides() error {
	// This spec allows every flag: --crop-fraction needs a crop.
	spec := convert.Spec{Fit: convert.Crop}
	f.Override(&spec)
	return cmp.Or(f.checkFlags(), spec.Validate())
}
