package infer

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
)

// preprocessor is the preprocessor_config.json of transformers.
type preprocessor struct {
	Size     sizeEntry `json:"size"`
	MaxSize  int       `json:"max_size"`
	CropSize sizeEntry `json:"crop_size"`
	Crop     bool      `json:"do_center_crop"`
	// CropShare is ConvNeXt's way to ask for a crop.
	CropShare float64 `json:"crop_pct"`
	Resample  *int    `json:"resample"`

	Rescale   *bool   `json:"do_rescale"`
	Factor    float64 `json:"rescale_factor"`
	Normalize *bool   `json:"do_normalize"`
	Mean      numbers `json:"image_mean"`
	Std       numbers `json:"image_std"`
	BGR       bool    `json:"do_flip_channel_order"`
	// Offset is ViViT's shift from 0…2 to −1…1, and RescaleOffset EfficientNet's.
	Offset        bool `json:"offset"`
	RescaleOffset bool `json:"rescale_offset"`
}

// sizeEntry is an object, a pair, or in older files one number.
type sizeEntry struct {
	sides
	number int
}

type sides struct {
	Height, Width int
	Shortest      int `json:"shortest_edge"`
	Longest       int `json:"longest_edge"`
}

func (s *sizeEntry) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &s.sides)
	}
	var n numbers
	err := n.UnmarshalJSON(data)
	if len(n) == 1 {
		s.number = int(n[0])
	} else if len(n) == 2 {
		s.Height, s.Width = int(n[0]), int(n[1])
	}
	return err
}

// numbers is a list, or one number.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]float64)(n))
}

// pillowFilters are by Pillow's numbers.
var pillowFilters = map[int]convert.Filter{0: convert.Nearest, 1: convert.Lanczos, 2: convert.Bilinear, 3: convert.Bicubic, 4: convert.Area}

func (p *preprocessor) recipe(usual recipe) (r recipe) {
	// ConvNeXt stretches from this size on.
	const largestCropped = 383
	size, edge := p.Size, cmp.Or(p.Size.Shortest, p.Size.number)
	switch longest := cmp.Or(size.Longest, p.MaxSize); {
	case p.Crop && cmp.Or(p.CropSize.Width, p.CropSize.number) > 0:
		r.Width, r.Height = cmp.Or(p.CropSize.Width, p.CropSize.number), cmp.Or(p.CropSize.Height, p.CropSize.number)
		r.Fit, r.CropFraction = convert.Crop, min(cmp.Or(p.CropShare, float64(r.Height)/float64(cmp.Or(edge, size.Height, r.Height))), 1)
	case p.CropShare > 0 && edge > 0 && edge <= largestCropped:
		r.Width, r.Height, r.Fit, r.CropFraction = edge, edge, convert.Crop, min(p.CropShare, 1)
	case size.Width > 0:
		r.Width, r.Height = size.Width, size.Height
	case edge > 0 && longest > 0:
		r.shortest, r.longest = edge, longest
	case edge > 0:
		r.Width, r.Height = edge, edge
	default:
		r.Width, r.Height, r.shortest, r.longest, r.multiple = usual.Width, usual.Height, usual.shortest, usual.longest, usual.multiple
	}
	if p.Resample != nil {
		r.Filter = pillowFilters[*p.Resample]
	}
	if p.BGR {
		r.Channels = convert.BGR
	}
	if r.Scale = []float64{255}; p.Rescale == nil || *p.Rescale {
		r.Scale[0] = cmp.Or(255*p.Factor, 1)
	}
	if p.Normalize == nil || *p.Normalize {
		r.Mean, r.Std = slices.Clone(p.Mean), p.Std
	}
	if p.Offset || p.RescaleOffset {
		if len(r.Mean) == 0 {
			r.Mean = []float64{0}
		}
		for i := range r.Mean {
			r.Mean[i]++
		}
	}
	return r
}

// timmCfg is the pretrained_cfg in timm's config.json.
type timmCfg struct {
	Size          [3]int `json:"input_size"`
	Interpolation string
	CropShare     float64 `json:"crop_pct"`
	Mean, Std     []float64
}

func (c *timmCfg) recipe() (r recipe) {
	r.Height, r.Width, r.Mean, r.Std = c.Size[1], c.Size[2], c.Mean, c.Std
	if r.Fit, r.CropFraction = convert.Crop, min(c.CropShare, 1); c.Interpolation == "bicubic" {
		r.Filter = convert.Bicubic
	}
	return r
}
