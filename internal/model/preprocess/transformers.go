package preprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/option"
)

// readProcessor follows the config of one of transformers' processors. model is the config.json, which may not exist.
func readProcessor(c, model config) (*Preprocessing, error) {
	k, unknown := chooseClass(c, model)
	if unknown != "" {
		s, _ := k.settingsOf(c) // none of the config applies, so its mistakes do not matter
		return ofUnknownClass(s, c, unknown), nil
	}
	return k.read(c)
}

// read follows a config of this class.
func (k class) read(c config) (*Preprocessing, error) {
	s, err := k.settingsOf(c)
	if err != nil {
		return nil, err
	}
	p := &Preprocessing{Spec: s.pixelSpec()}
	for _, key := range unknownKeys(c) {
		p.doubtKey(c, key, s.withScale(needsOfKey(key)))
	}
	if s.filter == unknownFilter {
		p.doubtKey(c, "resample", needsFilter)
	}
	// A config of no class may leave the size to the model.
	isSizeOpen := k.names == "" && s.size == size{} && !s.crops && !s.skipsResize
	if !isSizeOpen {
		p.setGeometry(s, c)
	}
	return p, checkLevels(p.Spec, c)
}

// familyOf returns the names of a config's class, or a description of an unknown class, or "" if it has no class.
func familyOf(c, model config) string {
	k, unknown := chooseClass(c, model)
	return cmp.Or(unknown, k.names)
}

// chooseClass finds a config's class as AutoImageProcessor does. unknown describes a class that is not in the table.
func chooseClass(c, model config) (k class, unknown string) {
	name := cmp.Or(c.text("image_processor_type"), c.text("video_processor_type"), c.text("feature_extractor_type"),
		model.text("image_processor_type"))
	modelType := model.text("model_type")
	var isKnown bool
	switch {
	case name != "":
		k, isKnown = classNamed(name)
		unknown = fmt.Sprintf("the class %.80q", name)
	case c.has("auto_map"):
		k = unnamedClass
		unknown = "a class in the model's own code"
	case modelType != "":
		k, isKnown = classOfModel(modelType)
		unknown = fmt.Sprintf("the class of the model type %.80q", modelType)
	default:
		return unnamedClass, ""
	}
	if isKnown {
		return k, ""
	}
	return k, unknown
}

// ofUnknownClass leaves the preprocessing to the options, and applies nothing of the config. Where the config seems to
// ask for an unusual scale or order of channels, the options must give those too.
func ofUnknownClass(s settings, c config, unknown string) *Preprocessing {
	needs := s.withScale(needsEverything)
	if s.bgr || slices.ContainsFunc(unknownKeys(c), channelKey.MatchString) {
		needs = slices.Concat(needs, needsChannels)
	}
	reason := fmt.Sprintf("%s is for %s, which vidinfer does not know, so none of the file applies", c.path, unknown)
	return &Preprocessing{doubts: []doubt{{reason, needs}}}
}

// withScale adds the scale to options that include the mean, if the levels do not run from 0 to 1. A user who is asked
// for a mean would otherwise give it for the wrong range.
func (l levels) withScale(needs []option.Name) []option.Name {
	scale, _, _ := l.spec()
	isUsual := math.Abs(scale[0]-1) < 1e-3
	if isUsual || !slices.Contains(needs, option.Mean) || slices.Contains(needs, option.Scale) {
		return needs
	}
	return slices.Concat(needs, needsScale)
}

// pixelSpec returns a spec that has everything but geometry.
func (s settings) pixelSpec() convert.Spec {
	spec := convert.Spec{Filter: s.filter, NoAntialias: s.noAntialias}
	spec.Scale, spec.Mean, spec.Std = s.spec()
	if s.bgr {
		spec.Channels = convert.BGR
	}
	return spec
}

// resizer returns the first step, or nil if the size has no form that the class takes. stretched is the resized size,
// if that is the same for every picture.
func (s settings) resizer() (resize resizer, stretched image.Point) {
	switch {
	case s.skipsResize:
		resize = unchanged
	case s.size.isUnknown:
	case s.resize != nil:
		resize = s.resize
	case s.size.shortest > 0 && s.size.longest > 0:
		resize = edges{s.size.shortest, s.size.longest}.resize
	case s.size.shortest > 0:
		resize = cover(image.Pt(s.size.shortest, s.size.shortest))
	case hasArea(s.size.limit):
		resize = within(s.size.limit, math.Trunc)
	case hasArea(s.size.exact):
		return stretchTo(s.size.exact), s.size.exact
	}
	return resize, image.Point{}
}

// setGeometry sets the tensor's size, and the picture's place in the tensor.
func (p *Preprocessing) setGeometry(s settings, c config) {
	resize, stretched := s.resizer()
	crop, canvas := s.crop.sides(), s.canvas.sides()
	padsToCanvas := s.pads && s.canvas != size{}
	padsToMultiple := s.pads && s.divisor > 1
	doubt := func(step string) {
		reason := fmt.Sprintf("%s asks for %s that vidinfer cannot follow", c.path, step)
		p.doubts = append(p.doubts, doubt{reason, needsGeometry})
	}
	tensor := stretched
	switch {
	case resize == nil || s.padsToSquare && !hasArea(stretched):
		doubt(`a "size"`)
	case s.crops && !hasArea(crop):
		doubt(`a "crop_size"`)
	case padsToCanvas && !hasArea(canvas):
		doubt(`a "pad_size"`)
	case s.crops && (padsToMultiple || padsToCanvas && canvas != crop):
		doubt("both a crop and padding, in a way")
	case s.crops:
		tensor = crop
		p.Fit, p.Placer = convert.Crop, centreCrop{resize: resize, stretches: hasArea(stretched), crop: crop}
		p.CropFraction = min(max(float64(crop.Y)/float64(resize.of(crop).Y), minFraction), 1)
	case s.padsToSquare:
		p.Fit, p.Placer = convert.Pad, squarePad{}
	case padsToCanvas:
		tensor = canvas
		p.Fit, p.Placer = convert.Pad, cornerPad{resize, canvas}
		p.padsWithZero = true
	case padsToMultiple:
		placer := centrePad{resize, s.divisor}
		p.Fit, p.Placer = convert.Letterbox, placer
		p.padsWithZero = true
		p.tensorSize, p.Multiple = placer.canvas, s.divisor
		if hasArea(stretched) {
			tensor = placer.canvas(stretched)
		}
	case !hasArea(stretched):
		p.tensorSize, p.Multiple = resize, s.multiple
	}
	p.Width, p.Height = tensor.X, tensor.Y
}
