package infer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

// cropSide is the size of crops for a model that would take each at its own.
const cropSide = 320

// axes says where an input's shape has what. clip is 0 for single pictures.
type axes struct {
	layout                       convert.Layout
	clip, channel, height, width int
}

var layouts = map[int][]axes{
	4: {{convert.NCHW, 0, 1, 2, 3}, {convert.NHWC, 0, 3, 1, 2}},
	5: {{convert.NCHW, 1, 2, 3, 4}, {convert.NCTHW, 2, 1, 3, 4}, {convert.NHWC, 1, 4, 2, 3}},
}

// findAxes takes the layout whose channel axis is 3 long, or else 1, or else open.
func findAxes(input Port, asked convert.Layout, config Config) (axes, error) {
	if !slices.Contains([]interop.DType{interop.U8, interop.F16, interop.BF16, interop.F32}, input.DType) || layouts[len(input.Shape)] == nil {
		return axes{}, fmt.Errorf("its input %s is not a batch of pictures or clips in u8, f16, bf16 or f32", input)
	}
	for _, channels := range []int{3, 1, -1} {
		fitting := slices.DeleteFunc(slices.Clone(layouts[len(input.Shape)]), func(a axes) bool {
			return input.Shape[a.channel] != channels || asked != "" && asked != a.layout
		})
		if len(fitting) == 1 {
			return fitting[0], nil
		}
		if len(fitting) > 1 {
			return axes{}, fmt.Errorf("its input %s may be %s or %s: give %s", input, fitting[0].layout, fitting[1].layout, config.flag("layout"))
		}
	}
	if asked != "" {
		return axes{}, fmt.Errorf("its input %s cannot be %s", input, asked)
	}
	return axes{}, fmt.Errorf("its input %s has no axis of 1 or 3 channels", input)
}

// fit makes a recipe suit the model's input, and then the config. The result has no size where that varies.
func (m *Model) fit(usual recipe, config Config) (recipe, error) {
	r, shape, asked := m.recipe(usual), m.Input.Shape, config.preprocess(convert.Spec{})
	a, err := findAxes(m.Input, asked.Layout, config)
	if err != nil {
		return r, err
	}
	r.Layout, r.DType = a.layout, m.Input.DType
	if shape[a.channel] == 1 {
		r.Channels, r.Mean, r.Std = convert.Gray, average(r.Mean), average(r.Std)
	}
	if r.DType == interop.U8 {
		r.Scale, r.Mean, r.Std = nil, nil, nil
	}
	if config.Crops && r.Fit == convert.Crop {
		r.Fit, r.CropFraction = convert.Stretch, 0
	}
	if config.Crops && r.Width == 0 && r.longest > 0 {
		r.Width, r.Height = cropSide, cropSide
	}
	if width, height := shape[a.width], shape[a.height]; width > 0 || height > 0 {
		r.Width, r.Height = cmp.Or(max(width, 0), r.Width, height), cmp.Or(max(height, 0), r.Height, width)
	}
	if a.clip > 0 {
		r.ClipLength = cmp.Or(config.ClipLength, max(shape[a.clip], 0), m.hub.Frames)
	}
	// The lists may be those of a recipe that every model shares.
	r.Scale, r.Mean, r.Std = slices.Clone(r.Scale), slices.Clone(r.Mean), slices.Clone(r.Std)
	r.Spec = config.preprocess(r.Spec)

	switch {
	case a.clip > 0 && r.ClipLength == 0:
		return r, fmt.Errorf("its input %s takes clips of any length: give --clip", m.Input)
	case a.clip == 0 && config.ClipLength > 0:
		return r, fmt.Errorf("its input %s takes single pictures, not clips", m.Input)
	case r.Width == 0 && r.longest == 0:
		return r, fmt.Errorf("its input %s takes pictures of any size: give %s", m.Input, config.flag("size"))
	}
	if err := r.Validate(); err != nil {
		return r, fmt.Errorf("for its input %s: %w", m.Input, err)
	}
	made := Port{DType: r.DType, Shape: r.shape(shape[0])}
	if r.DType != m.Input.DType || !slices.EqualFunc(shape, made.Shape, func(open, n int) bool { return open < 0 || open == n }) {
		return r, fmt.Errorf("its input is %s, and the options make %s", m.Input, made)
	}
	return r, nil
}

// shape is that of the recipe's tensors, with −1 for a size that varies.
func (r recipe) shape(batch int) []int {
	if r.Width == 0 {
		r.Width, r.Height = -1, -1
	}
	return r.Shape(batch)
}

func average(values []float64) []float64 {
	if len(values) < 2 {
		return values
	}
	var sum float64
	for _, v := range values {
		sum += v
	}
	return []float64{sum / float64(len(values))}
}
