package preprocess

import (
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// Declared is what a model's own files say of its preprocessing. The zero value says nothing.
type Declared struct {
	// Size is the imgsz in Ultralytics' metadata, or nil.
	Size *image.Point
	// ClipLength is the num_frames in a config.json, or 0.
	ClipLength int
	// Files lists the files that were read.
	Files []string
	// Notes tell the user of configs that do not apply.
	Notes []string

	// recipe is nil without a config of transformers or timm.
	recipe *Preprocessing
	// recipePath is the recipe's file. family is its class or library, or "" for a config that names no class.
	recipePath, family string
}

// KeepToMaker drops a config of any other family than the maker's, for a model whose own metadata names its maker. Such
// a config belongs to another model in the same folder. ownClass is the maker's class in transformers, if it has one.
func (d *Declared) KeepToMaker(maker, ownClass string) {
	if d.family == "" || d.family == ownClass {
		return
	}
	d.Notes = append(d.Notes, fmt.Sprintf(
		"%s is passed over: it is for another family of models, and this model's metadata is from %s", d.recipePath, maker))
	d.recipe, d.recipePath, d.family = nil, "", ""
}

// HasLevels reports whether the files say how to scale and normalise the pixels.
func (d Declared) HasLevels() bool { return d.recipe != nil }

// Or returns the declared preprocessing. The usual preprocessing of the model's family fills the gaps.
func (d Declared) Or(usual Preprocessing) Preprocessing {
	p := usual
	switch {
	case d.recipe != nil:
		p = *d.recipe
		if !p.hasSize() {
			p.Width, p.Height = usual.Width, usual.Height
			p.ShortestEdge, p.LongestEdge, p.Multiple = usual.ShortestEdge, usual.LongestEdge, usual.Multiple
		}
	case d.Size != nil:
		p.Width, p.Height = d.Size.X, d.Size.Y
		// Ultralytics' classifiers crop only to a square.
		if p.Fit == convert.Crop && p.Width != p.Height {
			p.Fit, p.CropFraction = convert.Stretch, 0
		}
	}
	p.ClipLength = d.ClipLength
	return p
}

// Alone returns the declared preprocessing for a caller that has no model, after the options' changes. Its Spec
// is complete, and has a Sizer if the size follows each picture's.
func (d Declared) Alone(options Options) (Preprocessing, error) {
	if d.recipe == nil {
		return Preprocessing{}, fmt.Errorf("it has no %s, nor another config of its preprocessing", imageConfigFile)
	}
	p := *d.recipe
	p.ClipLength = options.ClipLength
	if err := p.checkDoubts(options, false); err != nil {
		return p, err
	}
	if options.Explicit().DType == interop.U8 {
		p.dropLevels()
	}
	if p.Sizer == nil && p.tensorSize != nil {
		p.Sizer = p.tensorSize
	}
	if err := p.applyBudget(options); err != nil {
		return p, err
	}
	p.apply(options)
	if !p.hasSize() && p.ShorterSide == 0 {
		return p, options.errorAdvising("its config names no size", needsSize)
	}
	return p, p.Validate()
}

func (p *Preprocessing) applyBudget(options Options) error {
	if options.MinPixels == 0 && options.MaxPixels == 0 {
		return nil
	}
	budget, hasBudget := p.Sizer.(pixelBudget)
	switch {
	case !hasBudget:
		return option.Errorf(option.Size, "it has no pixel budget to change: give %s instead", option.Size)
	case options.Explicit().Width > 0:
		return option.Errorf(option.Size, "a pixel budget does not go with %s", option.Size)
	}
	budget = budget.overriddenBy(options)
	p.Sizer = budget
	return budget.check()
}

// checkLevels returns an error that names the config, if its numbers could suit no model.
func checkLevels(spec convert.Spec, c config) error {
	levels := convert.Spec{Scale: spec.Scale, Mean: spec.Mean, Std: spec.Std}
	if slices.Contains(spec.Scale, 0) {
		return fmt.Errorf("%s: the scale cannot be 0", c.path)
	}
	if err := levels.Validate(); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	return nil
}
