package preprocess

import (
	"cmp"
	"image"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
)

// class is what some image processors of the transformers library do. bench/preprocessing.py checks each against the
// library.
type class struct {
	// names has the processors' names without their suffix, and modelTypes has the model types for which
	// AutoImageProcessor picks one of them. Both are separated by spaces.
	names, modelTypes string
	// defaults has what a config leaves out. Unless it says otherwise, a class resizes, rescales and normalises.
	defaults settings
	// reads has the keys that the class heeds besides commonKeys. Like the library, a class ignores other classes' keys.
	reads string
	// adjust, if set, puts the class's own behaviour in terms of the common steps.
	adjust func(*settings)
}

const (
	commonKeys = "do_resize size default_to_square resample do_rescale rescale_factor do_normalize image_mean image_std "
	cropKeys   = "do_center_crop crop_size "
	padKeys    = "do_pad pad_size "
)

var (
	half         = numbers{0.5, 0.5, 0.5}
	imageNetMean = numbers{0.485, 0.456, 0.406}
	imageNetStd  = numbers{0.229, 0.224, 0.225}
	clipMean     = numbers{0.48145466, 0.4578275, 0.40821073}
	clipStd      = numbers{0.26862954, 0.26130258, 0.27577711}

	halves   = levels{mean: half, std: half}
	imageNet = levels{mean: imageNetMean, std: imageNetStd}
	openAI   = levels{mean: clipMean, std: clipStd}

	clipDefaults = settings{
		size: size{shortest: 224}, crops: true, crop: square(224), filter: convert.Bicubic, levels: openAI,
	}
	detrDefaults = settings{size: size{shortest: 800, longest: 1333}, maxSize: 1333, pads: true, levels: imageNet}
)

var classes = []class{
	{
		names:      "CLIP",
		modelTypes: "clip aimv2 aimv2_vision_model altclip git groupvit kosmos-2 metaclip_2 mlcd xclip clip_vision_model",
		defaults:   clipDefaults, reads: cropKeys + padKeys + "use_square_size", adjust: adjustCLIP,
	},
	{names: "ChineseCLIP", modelTypes: "chinese_clip", defaults: clipDefaults, reads: cropKeys + padKeys},
	{names: "Bit", modelTypes: "bit dinov2 focalnet hiera pixio", defaults: clipDefaults, reads: cropKeys + padKeys},
	{
		names: "ViT", modelTypes: "vit clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit_mae vit_msn",
		defaults: settings{size: square(224), numberIsSquare: true, levels: halves}, reads: cropKeys + padKeys,
	},
	{
		names: "Siglip", modelTypes: "siglip siglip_vision_model colpali gemma3n paligemma",
		defaults: settings{size: square(224), filter: convert.Bicubic, levels: halves}, reads: cropKeys + padKeys,
	},
	{
		names: "Blip", modelTypes: "blip blip-2 instructblip", reads: cropKeys + padKeys,
		defaults: settings{size: square(384), numberIsSquare: true, filter: convert.Bicubic, levels: openAI},
	},
	{
		names: "DINOv3ViT", modelTypes: "dinov3_vit", reads: cropKeys,
		defaults: settings{size: square(224), numberIsSquare: true, levels: imageNet},
	},
	{
		names: "Pvt", modelTypes: "pvt pvt_v2", reads: cropKeys + padKeys,
		defaults: settings{size: square(224), numberIsSquare: true, filter: convert.Bicubic, levels: imageNet},
	},
	{
		names: "Beit", modelTypes: "beit data2vec-vision", reads: cropKeys,
		defaults: settings{
			size: square(224), numberIsSquare: true, crop: square(224), filter: convert.Bicubic, levels: halves,
		},
	},
	{
		names: "DeiT", modelTypes: "deit", reads: cropKeys + padKeys,
		defaults: settings{
			size: square(256), numberIsSquare: true, crops: true, crop: square(224), filter: convert.Bicubic, levels: halves,
		},
	},
	{
		names: "ConvNext", modelTypes: "convnext convnextv2 cvt regnet resnet",
		defaults: settings{size: size{shortest: 384}, filter: convert.Bicubic, levels: halves},
		reads:    cropKeys + "crop_pct", adjust: adjustConvNeXt,
	},
	{
		names: "PoolFormer", modelTypes: "poolformer", reads: cropKeys + padKeys + "crop_pct", adjust: adjustPoolFormer,
		defaults: settings{
			size: size{shortest: 224}, share: 0.9, crops: true, crop: square(224), filter: convert.Bicubic, levels: imageNet,
		},
	},
	{
		names: "Levit", modelTypes: "levit", reads: cropKeys + padKeys, adjust: adjustLeViT,
		defaults: settings{
			size: size{shortest: 224}, crops: true, crop: square(224), filter: convert.Bicubic, levels: imageNet,
		},
	},
	{
		names: "MobileNetV1", modelTypes: "mobilenet_v1", reads: cropKeys + padKeys,
		defaults: settings{size: size{shortest: 256}, crops: true, crop: square(224), levels: halves},
	},
	{
		names: "MobileNetV2", modelTypes: "mobilenet_v2", reads: cropKeys,
		defaults: settings{size: size{shortest: 256}, crops: true, crop: square(224), levels: halves},
	},
	{
		names: "MobileViT", modelTypes: "mobilevit mobilevitv2", reads: cropKeys + "do_flip_channel_order",
		defaults: settings{size: size{shortest: 224}, crops: true, crop: square(256), filter: convert.Bicubic, bgr: true},
		adjust:   func(s *settings) { s.skipsNormalize = true },
	},
	{
		names: "EfficientNet", modelTypes: "efficientnet align", reads: cropKeys + "rescale_offset include_top",
		defaults: settings{
			size: square(346), numberIsSquare: true, crop: square(289), filter: convert.Bicubic,
			levels: levels{mean: half, std: half, dividesAgain: true},
		},
	},
	{
		names: "Segformer", modelTypes: "segformer upernet",
		defaults: settings{size: square(512), numberIsSquare: true, levels: imageNet},
	},
	{
		names: "DPT", modelTypes: "dpt depth_anything", adjust: adjustDPT,
		defaults: settings{size: square(384), numberIsSquare: true, filter: convert.Bicubic, levels: halves},
		reads:    cropKeys + "do_pad size_divisor keep_aspect_ratio ensure_multiple_of",
	},
	{
		names: "GLPN", modelTypes: "glpn", reads: "size_divisor", adjust: adjustGLPN,
		defaults: settings{divisor: 32, levels: levels{skipsNormalize: true}},
	},
	{
		names: "DepthPro", modelTypes: "depth_pro",
		defaults: settings{size: square(1536), numberIsSquare: true, noAntialias: true, levels: halves},
	},
	{
		names: "OwlViT", modelTypes: "owlvit", reads: cropKeys + padKeys + "rescale",
		defaults: settings{
			size: square(768), numberIsSquare: true, crop: square(768), filter: convert.Bicubic, levels: openAI,
		},
	},
	{
		names: "Owlv2", modelTypes: "owlv2", reads: "do_pad rescale", adjust: adjustOWLv2,
		defaults: settings{size: square(960), numberIsSquare: true, pads: true, levels: openAI},
	},
	{
		names: "Detr ConditionalDetr DeformableDetr GroundingDino",
		modelTypes: "detr table-transformer omdet-turbo conditional_detr deformable_detr lw_detr grounding-dino " +
			"mm-grounding-dino",
		defaults: detrDefaults, reads: padKeys + "max_size",
	},
	{names: "Yolos", modelTypes: "yolos", defaults: detrDefaults, reads: padKeys + "max_size", adjust: adjustYOLOS},
	{
		names: "RfDetr", modelTypes: "rf_detr", defaults: detrDefaults, reads: padKeys + "max_size",
		adjust: func(s *settings) { s.noAntialias = true },
	},
	{
		names: "RTDetr", modelTypes: "rt_detr rt_detr_v2 d_fine deimv2", reads: padKeys,
		defaults: settings{size: square(640), levels: levels{mean: imageNetMean, std: imageNetStd, skipsNormalize: true}},
	},
	{
		names: "Sam", modelTypes: "sam sam_hq", reads: cropKeys + padKeys, adjust: adjustSAM,
		defaults: settings{size: size{longest: 1024}, pads: true, canvas: square(1024), levels: imageNet},
	},
	{
		names: "Sam2", modelTypes: "sam2 sam2_video edgetam", reads: cropKeys + padKeys,
		defaults: settings{size: square(1024), numberIsSquare: true, levels: imageNet},
	},
	{
		names: "Sam3", modelTypes: "sam3 sam3_lite_text sam3_tracker sam3_tracker_video sam3_video",
		defaults: settings{size: square(1008), numberIsSquare: true, levels: halves}, reads: cropKeys + padKeys,
	},
	{
		names: "VideoMAE", modelTypes: "videomae timesformer", reads: cropKeys,
		defaults: settings{size: size{shortest: 224}, crops: true, crop: square(224), levels: halves},
	},
	{
		names: "Vivit", modelTypes: "vivit", reads: cropKeys + "offset",
		defaults: settings{
			size: size{shortest: 256}, crops: true, crop: square(224),
			levels: levels{factor: 1 / 127.5, subtractsOne: true, mean: half, std: half},
		},
	},
	{
		names: "VJEPA2", modelTypes: "vjepa2", reads: cropKeys,
		defaults: settings{crops: true, crop: square(256), levels: imageNet},
		adjust:   func(s *settings) { s.size = size{shortest: s.crop.sides().Y * 256 / 224} },
	},
}

// unnamedClass reads a config that names no class, such as one that was written by hand. Its keys say everything.
var unnamedClass = class{
	reads:  cropKeys + padKeys + "max_size crop_pct do_flip_channel_order offset rescale_offset include_top",
	adjust: adjustUnnamed,
}

var classSuffix = regexp.MustCompile(`(ImageProcessor|VideoProcessor|FeatureExtractor)(Fast|Pil)?$`)

func classNamed(name string) (class, bool) {
	name = classSuffix.ReplaceAllString(name, "")
	return findClass(func(c class) bool { return slices.Contains(strings.Fields(c.names), name) })
}

func classOfModel(modelType string) (class, bool) {
	return findClass(func(c class) bool { return slices.Contains(strings.Fields(c.modelTypes), modelType) })
}

// findClass returns unnamedClass if no class matches.
func findClass(matches func(class) bool) (class, bool) {
	if i := slices.IndexFunc(classes, matches); i >= 0 {
		return classes[i], true
	}
	return unnamedClass, false
}

func adjustCLIP(s *settings) {
	if s.usesSquareSize && s.size.shortest > 0 {
		s.size = square(s.size.shortest)
	}
}

// adjustConvNeXt crops to a size below 384, and stretches to any other.
func adjustConvNeXt(s *settings) {
	const minStretched = 384
	side := s.size.shortest
	switch {
	case s.skipsResize:
	case side == 0:
		s.size.isUnknown = true
	case side >= minStretched:
		s.size = square(side)
	case s.crops && s.crop.sides() != image.Pt(side, side):
		s.crop = size{isUnknown: true} // a crop of the crop
	default:
		s.size = size{shortest: cmp.Or(s.share, 0.875).before(side)}
		s.crops, s.crop = true, square(side)
	}
}

func adjustPoolFormer(s *settings) {
	exact := s.size.exact
	switch {
	case s.share == 0:
	case s.size.shortest > 0:
		s.size = size{shortest: s.share.before(s.size.shortest)}
	case !hasArea(exact):
		s.size.isUnknown = true
	case exact.X == exact.Y:
		s.size = size{shortest: s.share.before(exact.X)}
	default:
		s.size = size{exact: image.Pt(s.share.before(exact.X), s.share.before(exact.Y))}
	}
}

func adjustLeViT(s *settings) {
	if s.size.shortest > 0 {
		s.size = size{shortest: int(256.0 / 224 * float64(s.size.shortest))}
	}
}

func adjustDPT(s *settings) {
	if !hasArea(s.size.exact) {
		s.size.isUnknown = true
		return
	}
	s.multiple = max(s.multiple, 1)
	// A side that lies midway between two multiples goes either way, by the rounding error for each picture.
	if s.keepsShape || s.size.exact.X%s.multiple != 0 || s.size.exact.Y%s.multiple != 0 {
		s.resize = nearestMultiples(s.size.exact, s.multiple, s.keepsShape)
	}
}

func adjustGLPN(s *settings) {
	s.multiple = max(s.divisor, 1)
	s.resize = roundDown(s.multiple)
}

func adjustOWLv2(s *settings) {
	s.filter = convert.Gaussian
	s.padsToSquare = s.pads
}

func adjustYOLOS(s *settings) {
	if s.size.shortest > 0 && s.size.longest > 0 {
		s.resize = edges{s.size.shortest, s.size.longest}.resizeForYOLOS
	}
}

func adjustSAM(s *settings) {
	if s.size.longest == 0 {
		s.size.isUnknown = true
		return
	}
	s.resize = within(image.Pt(s.size.longest, s.size.longest), math.Round)
}

// adjustUnnamed takes a config for that of the class whose keys it has.
func adjustUnnamed(s *settings) {
	if s.size == (size{}) && s.crops {
		s.size = size{shortest: s.crop.sides().Y}
	}
	switch {
	case s.share > 0 && s.crops:
		adjustPoolFormer(s)
	case s.share > 0 && s.size.shortest > 0:
		adjustConvNeXt(s)
	case s.size.shortest > 0 && s.size.longest == 0 && !s.crops:
		s.size = square(s.size.shortest)
	}
}
