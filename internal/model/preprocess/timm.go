package preprocess

import "github.com/vidinfer/vidinfer/convert"

// TimmConfig is the pretrained_cfg in the config.json of the timm library.
type TimmConfig struct {
	// InputSize is channels, height and width.
	InputSize     [3]int `json:"input_size"`
	Interpolation string
	CropFraction  float64 `json:"crop_pct"`
	Mean, Std     []float64
}

func (c *TimmConfig) preprocessing() Preprocessing {
	spec := convert.Spec{
		Width: c.InputSize[2], Height: c.InputSize[1],
		Fit: convert.Crop, CropFraction: min(c.CropFraction, 1),
		Mean: c.Mean, Std: c.Std,
	}
	if c.Interpolation == "bicubic" {
		spec.Filter = convert.Bicubic
	}
	return Preprocessing{Spec: spec}
}
