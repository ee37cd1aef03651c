package preprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
)

// readProcessor follows the config of one of transformers' processors. model is the config.json, which may not exist.
func readProcessor(c, model config) (*Preprocessing, error) {
	k, unknown := chooseClass(c, model)
	s, err := k.settingsOf(c)
	if unknown != "" {
		return ofUnknownClass(s, c, unknown), nil
	}
	if err != nil {
		return nil, err
	}
	p := &Preprocessing{Spec: s.pixelSpec()}
	for _, key := range unknownKeys(c) {
		p.doubtKey(c, key, needsEverything)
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

// ofUnknownClass leaves the preprocessing to the options. It keeps only what such configs agree on, where that could be
// read: the filter, the scale and the order of the channels.
func ofUnknownClass(s settings, c config, unknown string) *Preprocessing {
	p := &Preprocessing{Spec: s.pixelSpec()}
	p.Mean, p.Std = nil, nil
	p.doubts = []doubt{{fmt.Sprintf("%s is for %s, which vidinfer does not know", c.path, unknown), needsEverything}}
	if s.filter == unknownFilter {
		p.doubtKey(c, "resample", needsFilter)
	}
	return p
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
