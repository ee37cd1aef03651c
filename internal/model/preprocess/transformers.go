package preprocess

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
)

// TransformersConfig is the preprocessor_config.json of the transformers library.
type TransformersConfig struct {
	Size       sizeEntry `json:"size"`
	MaxSize    int       `json:"max_size"`
	CropSize   sizeEntry `json:"crop_size"`
	CenterCrop bool      `json:"do_center_crop"`
	// CropFraction is ConvNeXt's way to ask for a crop.
	CropFraction float64 `json:"crop_pct"`
	// Resample is one of Pillow's filter numbers.
	Resample *int `json:"resample"`

	// Rescale and Normalize are true by default.
	Rescale       *bool   `json:"do_rescale"`
	RescaleFactor float64 `json:"rescale_factor"`
	Normalize     *bool   `json:"do_normalize"`
	Mean          numbers `json:"image_mean"`
	Std           numbers `json:"image_std"`
	BGR           bool    `json:"do_flip_channel_order"`
	// Offset (in ViViT) and RescaleOffset (in EfficientNet) both shift the rescaled levels from 0…2 to −1…1.
	Offset        bool `json:"offset"`
	RescaleOffset bool `json:"rescale_offset"`
}

// sizeEntry is a size in any of its JSON forms: an object, a pair of height and width, or in older files one number.
type sizeEntry struct {
	sizeObject
	number int
}

type sizeObject struct {
	Height, Width int
	ShortestEdge  int `json:"shortest_edge"`
	LongestEdge   int `json:"longest_edge"`
}

func (s *sizeEntry) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &s.sizeObject)
	}
	var list numbers
	err := list.UnmarshalJSON(data)
	switch len(list) {
	case 1:
		s.number = int(list[0])
	case 2:
		s.Height, s.Width = int(list[0]), int(list[1])
	}
	return err
}

// numbers is a JSON list of numbers, or a single number.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	isList, isNull := data[0] == '[', data[0] == 'n'
	if !isList && !isNull {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]float64)(n))
}

// pillowFilters maps Pillow's resampling numbers to filters.
var pillowFilters = map[int]convert.Filter{
	0: convert.Nearest, 1: convert.Lanczos, 2: convert.Bilinear, 3: convert.Bicubic, 4: convert.Area,
}

// preprocessing takes only the size from the usual preprocessing, and only if the config names no size.
func (c *TransformersConfig) preprocessing(usual Preprocessing) Preprocessing {
	p := c.sizing(usual)
	if c.Resample != nil {
		p.Filter = pillowFilters[*c.Resample]
	}
	if c.BGR {
		p.Channels = convert.BGR
	}
	p.Scale, p.Mean, p.Std = c.levels()
	return p
}

// sizing returns preprocessing that has only a size and a fit.
func (c *TransformersConfig) sizing(usual Preprocessing) (p Preprocessing) {
	// ConvNeXt crops up to this size, and stretches to any larger size.
	const maxConvNeXtCrop = 383
	shortest := cmp.Or(c.Size.ShortestEdge, c.Size.number)
	longest := cmp.Or(c.Size.LongestEdge, c.MaxSize)
	cropWidth := cmp.Or(c.CropSize.Width, c.CropSize.number)
	cropHeight := cmp.Or(c.CropSize.Height, c.CropSize.number)
	switch {
	case c.CenterCrop && cropWidth > 0:
		resized := cmp.Or(shortest, c.Size.Height, cropHeight)
		p.Width, p.Height = cropWidth, cropHeight
		p.Fit = convert.Crop
		p.CropFraction = min(cmp.Or(c.CropFraction, float64(cropHeight)/float64(resized)), 1)
	case c.CropFraction > 0 && shortest > 0 && shortest <= maxConvNeXtCrop:
		p.Width, p.Height = shortest, shortest
		p.Fit = convert.Crop
		p.CropFraction = min(c.CropFraction, 1)
	case c.Size.Width > 0:
		p.Width, p.Height = c.Size.Width, c.Size.Height
	case shortest > 0 && longest > 0:
		p.ShortestEdge, p.LongestEdge = shortest, longest
	case shortest > 0:
		p.Width, p.Height = shortest, shortest
	default:
		p = usual
		p.Spec = convert.Spec{Width: usual.Width, Height: usual.Height}
	}
	return p
}

// levels returns a spec's Scale, Mean and Std. A spec's levels run from 0 to 1, and the library's from 0 to 255.
func (c *TransformersConfig) levels() (scale, mean, std []float64) {
	scale = []float64{255}
	if c.Rescale == nil || *c.Rescale {
		scale[0] = cmp.Or(255*c.RescaleFactor, 1)
	}
	if c.Normalize == nil || *c.Normalize {
		mean, std = slices.Clone(c.Mean), c.Std
	}
	if c.Offset || c.RescaleOffset {
		// Subtracting 1 before normalising is the same as a mean that is higher by 1.
		if len(mean) == 0 {
			mean = []float64{0}
		}
		for i := range mean {
			mean[i]++
		}
	}
	return scale, mean, std
}
