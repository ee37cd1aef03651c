package preprocess

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// cropSide is the width and height of crops, for a model that would otherwise take each crop at its own size.
const cropSide = 320

// Options are the caller's choices.
type Options struct {
	// Change, if set, has the last word on the spec. It is called more than once.
	Change func(*convert.Spec)
	// Crops says that the frames are boxes that another model found. Crops all get one size, and are not cropped again.
	Crops bool
	// ClipLength, if set, is the number of frames that a video model takes at once.
	ClipLength int
	// MinPixels and MaxPixels, if set, replace the bounds of a processor's pixel budget.
	MinPixels, MaxPixels int
}

// Explicit returns a spec that has only the fields that Change sets.
func (o Options) Explicit() convert.Spec { return o.change(convert.Spec{}) }

func (o Options) change(spec convert.Spec) convert.Spec {
	if o.Change != nil {
		o.Change(&spec)
	}
	return spec
}

// givesPad reports whether Change sets the padding's level, even if to 0.
func (o Options) givesPad() bool {
	explicit := o.Explicit()
	return explicit.Pad != 0 || explicit.PadColor != nil || o.change(convert.Spec{Pad: 1}).Pad != 1
}

// Advised returns the name by which a message advises an option. A model that takes crops is a task's second model.
func (o Options) Advised(name option.Name) option.Name {
	if o.Crops {
		return name.OfSecondModel()
	}
	return name
}

// FitTo adapts the preprocessing to a model's input, and then to the options. It returns an error if the model would
// not take the tensors that result.
func (p Preprocessing) FitTo(input modelio.Port, options Options) (Preprocessing, error) {
	at, err := findAxes(input, options)
	if err != nil {
		return p, err
	}
	p.fitLevels(input, at)
	p.fitSize(input, at, options.Crops)
	if at.takesClips() {
		p.ClipLength = cmp.Or(options.ClipLength, max(input.Shape[at.clip], 0), p.ClipLength)
	} else {
		p.ClipLength = 0
	}
	isSizeFixed := input.Shape[at.width] > 0 && input.Shape[at.height] > 0
	if err := p.checkDoubts(options, isSizeFixed); err != nil {
		return p, err
	}
	p.apply(options)
	return p, p.check(input, at, options)
}

// apply makes the options' changes. A fit or a level of padding that they give replaces the makers' own.
func (p *Preprocessing) apply(options Options) {
	explicit := options.Explicit()
	if placer, crops := p.Placer.(cropper); crops && explicit.CropFraction >= minFraction {
		p.Placer = placer.keeping(fraction(explicit.CropFraction))
	}
	if explicit.Fit != "" {
		p.Placer, p.CropFraction = nil, 0
	}
	if options.givesPad() {
		p.PadColor, p.padsWithZero = nil, false
	}
	if explicit.Channels == convert.Gray {
		p.makeGray()
	}
	// Change may write to these lists, which other models can share.
	p.Scale, p.Mean, p.Std = slices.Clone(p.Scale), slices.Clone(p.Mean), slices.Clone(p.Std)
	p.PadColor = slices.Clone(p.PadColor)
	p.Spec = options.change(p.Spec)
	if p.padsWithZero && p.DType != interop.U8 {
		p.PadColor = zeroColor(p.Spec)
	}
}

// zeroColor returns the colour that a spec normalises to 0.
func zeroColor(spec convert.Spec) (color []float64) {
	for channel := range max(len(spec.Scale), len(spec.Mean), 1) {
		gain, bias := spec.Levels(channel)
		level := 0.0
		if gain != 0 {
			level = clampLevel(-255 * bias / gain)
		}
		color = append(color, level)
	}
	return color
}

func clampLevel(level float64) float64 { return min(max(level, 0), 255) }

func (p *Preprocessing) makeGray() {
	p.Channels = convert.Gray
	p.Mean, p.Std, p.PadColor = average(p.Mean), average(p.Std), average(p.PadColor)
}

func (p *Preprocessing) fitLevels(input modelio.Port, at axes) {
	p.Layout = at.layout
	p.DType = input.DType
	if input.Shape[at.channel] == 1 {
		p.makeGray()
	}
	if p.DType == interop.U8 {
		p.dropLevels()
	}
}

// dropLevels is for tensors of bytes, which whatever takes them must normalise.
func (p *Preprocessing) dropLevels() {
	if p.padsWithZero {
		p.PadColor = zeroColor(convert.Spec{Scale: p.Scale, Mean: p.Mean})
	}
	p.Scale, p.Mean, p.Std = nil, nil, nil
}

func (p *Preprocessing) fitSize(input modelio.Port, at axes, crops bool) {
	if crops && p.Fit == convert.Crop {
		p.Fit, p.CropFraction, p.Placer = convert.Stretch, 0, nil
	}
	if placer, ok := p.Placer.(cropper); ok && crops {
		p.Placer = placer.keeping(1)
	}
	if crops && p.Width == 0 && p.hasSize() {
		side := compute.RoundUp(cropSide, max(p.Multiple, 1))
		p.Width, p.Height = side, side
	}
	// The input's own size wins. If the input fixes only one side and nothing gives the other, the picture is square.
	width, height := input.Shape[at.width], input.Shape[at.height]
	if width > 0 || height > 0 {
		p.Width = cmp.Or(max(width, 0), p.Width, height)
		p.Height = cmp.Or(max(height, 0), p.Height, width)
	}
}

// check returns an error unless the preprocessing is complete, and makes tensors that the input takes.
func (p Preprocessing) check(input modelio.Port, at axes, options Options) error {
	switch {
	case at.takesClips() && p.ClipLength == 0:
		return option.Errorf(option.ClipLength, "its input %s takes clips of any length: give %s", input, option.ClipLength)
	case !at.takesClips() && options.ClipLength > 0:
		return fmt.Errorf("its input %s takes single pictures, not clips", input)
	case !p.hasSize():
		size := options.Advised(option.Size)
		return option.Errorf(size, "its input %s takes pictures of any size: give %s", input, size)
	}
	if err := p.Validate(); err != nil {
		return fmt.Errorf("for its input %s: %w", input, err)
	}
	made := modelio.Port{DType: p.DType, Shape: p.InputShape(input.Shape[0])}
	axisFits := func(wanted, length int) bool { return wanted < 0 || wanted == length }
	if made.DType != input.DType || !slices.EqualFunc(input.Shape, made.Shape, axisFits) {
		return fmt.Errorf("its input is %s, and the options make %s", input, made)
	}
	return nil
}

// average turns a value for each colour channel into one value for grey.
func average(values []float64) []float64 {
	if len(values) < 2 {
		return values
	}
	var sum float64
	for _, value := range values {
		sum += value
	}
	return []float64{sum / float64(len(values))}
}
