package preprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
)

// timmConfigIn returns timm's pretrained_cfg. An older config.json has the same keys at its top.
func timmConfigIn(model config) (config, error) {
	if !model.has("pretrained_cfg") && model.has("architecture") && model.has("input_size") {
		return model, nil
	}
	return model.child("pretrained_cfg")
}

var timmFilters = map[string]convert.Filter{
	"nearest": convert.Nearest, "bilinear": convert.Bilinear, "bicubic": convert.Bicubic, "lanczos": convert.Lanczos,
}

// readTimm follows timm's resolve_data_config, and its create_transform for evaluation.
func readTimm(c config) (*Preprocessing, error) {
	var (
		placer        timmPlacer
		interpolation string
		// The shapes are channels, height and width.
		shape, testShape = []length{3, 224, 224}, []length{3, 0, 0}
		mean, std        = imageNetMean, imageNetStd
	)
	err := c.decode(map[string]any{
		"input_size": &shape, "test_input_size": &testShape, "interpolation": &interpolation, "mean": &mean, "std": &std,
		"crop_mode": &placer.mode, "crop_pct": &placer.share, "test_crop_pct": &placer.testShare,
	})
	if err != nil {
		return nil, err
	}
	if len(shape) != 3 || len(testShape) != 3 || min(shape[1], shape[2]) == 0 {
		return nil, fmt.Errorf("%s: an input size must be channels, height and width", c.path)
	}
	placer.share = cmp.Or(placer.share, 0.875)
	if testShape[1] != shape[1] || testShape[2] != shape[2] {
		placer.testSize = image.Pt(int(testShape[2]), int(testShape[1]))
	}

	p := &Preprocessing{Spec: convert.Spec{
		Width: int(shape[2]), Height: int(shape[1]), Placer: placer,
		Fit: convert.Crop, CropFraction: min(float64(placer.share), 1),
		Filter: timmFilters[cmp.Or(interpolation, "bicubic")], Mean: mean, Std: std,
	}}
	switch placer.mode {
	case "", "center", "squash":
	case "border":
		p.Fit, p.CropFraction = convert.Letterbox, 0
		for _, level := range mean {
			p.PadColor = append(p.PadColor, clampLevel(math.RoundToEven(255*level)))
		}
	default:
		p.doubtKey(c, "crop_mode", needsGeometry)
	}
	if p.Filter == "" {
		p.doubtKey(c, "interpolation", needsFilter)
	}
	if shape[0] == 1 {
		p.makeGray()
	}
	return p, checkLevels(p.Spec, c)
}

// timmPlacer resizes a picture by one of timm's crop modes, and keeps its centre.
type timmPlacer struct {
	mode  string
	share fraction
	// Some weights have a second size for testing, with a share of its own.
	testSize  image.Point
	testShare fraction
}

func (t timmPlacer) Place(picture, tensor image.Point) convert.Placement {
	share := t.share
	if tensor == t.testSize {
		share = cmp.Or(t.testShare, share)
	}
	size := t.resizer(image.Pt(share.before(tensor.X), share.before(tensor.Y))).of(picture)
	return placed(image.Pt(torchvisionOffset(size.X, tensor.X), torchvisionOffset(size.Y, tensor.Y)), size)
}

func (t timmPlacer) resizer(box image.Point) resizer {
	switch {
	case t.mode == "squash":
		return stretchTo(box)
	case t.mode == "border":
		return keepRatio(box, math.Max)
	case box.X != box.Y:
		return keepRatio(box, math.Min)
	}
	return cover(box)
}

func (t timmPlacer) keeping(share fraction) convert.Placer {
	return timmPlacer{mode: t.mode, share: share}
}

// keepRatio is timm's ResizeKeepRatio. choose picks one of the two sides' factors of shrinking.
func keepRatio(box image.Point, choose func(x, y float64) float64) resizer {
	return func(picture image.Point) image.Point {
		width, height := float64(picture.X), float64(picture.Y)
		factor := choose(width/float64(box.X), height/float64(box.Y))
		return image.Pt(int(math.RoundToEven(width/factor)), int(math.RoundToEven(height/factor)))
	}
}

// torchvisionOffset returns where CenterCrop starts a side. A crop's halves round to even, and a border's down.
func torchvisionOffset(side, kept int) int {
	if side < kept {
		return (kept - side) / 2
	}
	return -int(math.RoundToEven(float64(side-kept) / 2))
}
