package infer

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// recipe is how a kind of model wants its pictures. Its size counts only where the model leaves that open.
type recipe struct {
	convert.Spec
	// Without a size, each picture is scaled so that its shorter side is shortest, if that is set, and its longer
	// one at most longest. Both are then rounded up to a multiple.
	shortest, longest, multiple int
}

var imageNetMean, imageNetStd = []float64{0.485, 0.456, 0.406}, []float64{0.229, 0.224, 0.225}

// The usual recipes, from each family's own inference code.
var (
	yoloxRecipe = recipe{Spec: convert.Spec{
		Width: 640, Height: 640, Fit: convert.Pad, Pad: 114, NoAntialias: true, Channels: convert.BGR, Scale: []float64{255},
	}}
	yoloRecipe  = recipe{Spec: convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, Pad: 114, NoAntialias: true}}
	yunetRecipe = recipe{
		Spec: convert.Spec{Fit: convert.Pad, NoAntialias: true, Channels: convert.BGR, Scale: []float64{255}}, longest: 2048, multiple: 32,
	}
	detrRecipe     = recipe{Spec: convert.Spec{Mean: imageNetMean, Std: imageNetStd}, shortest: 800, longest: 1333}
	rtDETRRecipe   = recipe{Spec: convert.Spec{Width: 640, Height: 640}}
	imageNetRecipe = recipe{Spec: convert.Spec{
		Width: 224, Height: 224, Fit: convert.Crop, CropFraction: 0.875, Mean: imageNetMean, Std: imageNetStd,
	}}
	yoloClassifyRecipe = recipe{Spec: convert.Spec{Width: 224, Height: 224, Fit: convert.Crop}}
)

// recipe returns what the model's own files ask for, and otherwise the usual one.
func (m *Model) recipe(usual recipe) recipe {
	switch {
	case m.preprocessor != nil:
		return m.preprocessor.recipe(usual)
	case m.hub.Timm != nil:
		return m.hub.Timm.recipe()
	}
	var size []int
	if yaml.Unmarshal([]byte(m.metadata["imgsz"]), &size) == nil && len(size) == 2 {
		usual.Height, usual.Width = size[0], size[1]
	}
	return usual
}

// sizeFor returns the size for a frame's region, where the recipe has none of its own.
func (r recipe) sizeFor(frame *interop.Frame) image.Point {
	width, height, aspect := float64(frame.Region().Dx()), float64(frame.Region().Dy()), cmp.Or(frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
		height *= aspect
	} else {
		width *= aspect
	}
	scale := 1.0
	if r.shortest > 0 {
		scale = float64(r.shortest) / min(width, height)
	}
	scale = min(scale, float64(r.longest)/max(width, height))
	side := func(length float64) int {
		// transformers rounds the side that it is given, and truncates the other.
		if r.shortest > 0 && length > min(width, height) {
			return int(length*scale + 1e-6)
		}
		return compute.RoundUp(max(int(math.Round(length*scale)), 1), max(r.multiple, 1))
	}
	return image.Pt(side(width), side(height))
}

func (r recipe) String() string {
	s := r.Resolve(nil)
	text := fmt.Sprint(s.Fit, ", ", s.Channels, " from 0 to ", map[bool]int{true: 255, false: 1}[s.DType == interop.U8])
	if s.Mean != nil {
		text += fmt.Sprint(", mean ", s.Mean, ", std ", s.Std)
	}
	return text
}
