package preprocess

import "image"

// Declared is what a model's own files say of its preprocessing. The zero value says nothing.
type Declared struct {
	// Transformers is nil without a preprocessor_config.json.
	Transformers *TransformersConfig
	// Timm is nil without a pretrained_cfg in a config.json.
	Timm *TimmConfig
	// Size is the imgsz in Ultralytics' metadata, or nil.
	Size *image.Point
	// ClipLength is the num_frames in a config.json, or 0.
	ClipLength int
}

// HasLevels reports whether the files say how to scale and normalise the pixels.
func (d Declared) HasLevels() bool { return d.Transformers != nil || d.Timm != nil }

// Or returns the declared preprocessing. The usual preprocessing of the model's family fills the gaps.
func (d Declared) Or(usual Preprocessing) Preprocessing {
	p := usual
	switch {
	case d.Transformers != nil:
		p = d.Transformers.preprocessing(usual)
	case d.Timm != nil:
		p = d.Timm.preprocessing()
	case d.Size != nil:
		p.Width, p.Height = d.Size.X, d.Size.Y
	}
	p.ClipLength = d.ClipLength
	return p
}
