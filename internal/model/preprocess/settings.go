package preprocess

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
)

// settings are the steps of a processor of transformers: resize, crop, rescale, normalise and pad.
type settings struct {
	skipsResize bool
	size        size
	// numberIsSquare says that a size of one number is both sides. Otherwise it is the shorter side, and maxSize, if
	// set, bounds the longer side.
	numberIsSquare bool
	maxSize        int
	// resize, if set, is a class's own rule, which replaces size.
	resize      resizer
	filter      convert.Filter
	noAntialias bool
	// multiple, if set, is a number that divides both resized sides.
	multiple int

	crops bool
	crop  size

	levels
	bgr bool

	// pads asks for padding to the canvas, to multiples of divisor, or to a square. With none of those, the library only
	// pads the pictures of a batch to one size, which a single picture has already.
	pads         bool
	canvas       size
	divisor      int
	padsToSquare bool

	// Only a class's adjust reads these.
	share                      fraction
	keepsShape, usesSquareSize bool
}

// levels says how a processor turns levels from 0 to 255 into a tensor's elements.
type levels struct {
	skipsRescale bool
	// factor is 1/255 unless it is set.
	factor float64
	// subtractsOne shifts the rescaled levels from 0…2 to −1…1.
	subtractsOne   bool
	skipsNormalize bool
	mean, std      numbers
	// dividesAgain divides by std at the end, whether or not normalising has done so already.
	dividesAgain bool
}

// targets returns the field of each key that any class reads.
func (s *settings) targets() map[string]any {
	return map[string]any{
		"do_resize": (*negated)(&s.skipsResize), "size": &s.size, "default_to_square": &s.numberIsSquare,
		"max_size": (*length)(&s.maxSize), "use_square_size": &s.usesSquareSize, "resample": (*pillowFilter)(&s.filter),
		"keep_aspect_ratio": &s.keepsShape, "ensure_multiple_of": (*length)(&s.multiple),

		"do_center_crop": &s.crops, "crop_size": &s.crop, "crop_pct": &s.share,

		"do_rescale": (*negated)(&s.skipsRescale), "rescale": (*negated)(&s.skipsRescale), "rescale_factor": &s.factor,
		"offset": &s.subtractsOne, "rescale_offset": &s.subtractsOne,
		"do_normalize": (*negated)(&s.skipsNormalize), "image_mean": &s.mean, "image_std": &s.std,
		"include_top": &s.dividesAgain, "do_flip_channel_order": &s.bgr,

		"do_pad": &s.pads, "pad_size": &s.canvas, "size_divisor": (*length)(&s.divisor),
	}
}

// nullMeans has the value that null stands for, in the keys that it turns off. In other keys it stands for the default.
var nullMeans = map[string]string{
	"do_resize": "false", "do_center_crop": "false", "do_rescale": "false", "do_normalize": "false", "do_pad": "false",
	"do_flip_channel_order": "false", "include_top": "false", "offset": "false",
	"resample": "2", "crop_pct": "0", "max_size": "0", "pad_size": "0",
}

// settingsOf lays a config over the class's defaults.
func (k class) settingsOf(c config) (settings, error) {
	s := k.defaults
	keys := strings.Fields(commonKeys + k.reads)
	targets := s.targets()
	maps.DeleteFunc(targets, func(key string, _ any) bool { return !slices.Contains(keys, key) })

	c.entries = maps.Clone(c.entries)
	for key, meaning := range nullMeans {
		if string(c.entries[key]) == "null" {
			c.entries[key] = json.RawMessage(meaning)
		}
	}
	if err := c.decode(targets); err != nil {
		return s, err
	}
	switch {
	case s.size.number == 0:
	case s.numberIsSquare:
		s.size = square(s.size.number)
	default:
		s.size = size{shortest: s.size.number, longest: s.maxSize}
	}
	if k.adjust != nil {
		k.adjust(&s)
	}
	return s, nil
}

// spec returns a spec's Scale, Mean and Std. A spec's levels run from 0 to 1, and the library's from 0 to 255.
func (l levels) spec() (scale, mean, std []float64) {
	scale = []float64{255}
	if !l.skipsRescale {
		scale[0] = cmp.Or(255*l.factor, 1)
	}
	if !l.skipsNormalize {
		mean, std = slices.Clone(l.mean), slices.Clone(l.std)
	}
	if l.subtractsOne && !l.skipsRescale {
		// Subtracting 1 before normalising is the same as a mean that is higher by 1.
		if len(mean) == 0 {
			mean = []float64{0}
		}
		for i := range mean {
			mean[i]++
		}
	}
	switch {
	case !l.dividesAgain:
	case l.skipsNormalize:
		std = slices.Clone(l.std)
	default:
		for i := range std {
			std[i] *= std[i]
		}
	}
	return scale, mean, std
}

// negated stores the opposite of a JSON boolean.
type negated bool

func (n *negated) UnmarshalJSON(data []byte) error {
	var isOn bool
	err := json.Unmarshal(data, &isOn)
	*n = negated(!isOn)
	return err
}

// pillowFilter reads one of Pillow's filter numbers.
type pillowFilter convert.Filter

// unknownFilter stands for Pillow's other filters, such as Hamming.
const unknownFilter convert.Filter = "unknown"

func (f *pillowFilter) UnmarshalJSON(data []byte) error {
	filters := map[string]convert.Filter{
		"0": convert.Nearest, "1": convert.Lanczos, "2": convert.Bilinear, "3": convert.Bicubic,
	}
	*f = pillowFilter(cmp.Or(filters[string(data)], unknownFilter))
	return nil
}
