package sampling

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
)

// defaultCropRatio is the range of torchvision's RandomResizedCrop.
var defaultCropRatio = [2]float64{3.0 / 4, 4.0 / 3}

// Crop is a random crop, in terms that suit a picture of any size. So no file has to be probed for its size.
type Crop struct {
	// ratio is the crop's width over its height, as shown.
	ratio float64
	// One of these two is set. area is the crop's share of the picture. heightInSides is the crop's height over the
	// picture's shorter side.
	area, heightInSides float64
	// across and down place the crop, as fractions of the room beside it and below it.
	across, down float64
}

func (r Recipe) validateCrop(spec convert.Spec) error {
	area, ratio, side := r.CropArea, cmp.Or(r.CropRatio, defaultCropRatio), r.CropShorterSide
	byArea, bySide := area != [2]float64{}, side != [2]int{}
	switch {
	case !(0 < ratio[0] && ratio[0] <= ratio[1]) || math.IsInf(ratio[1], 0):
		return fmt.Errorf("crop ratio %g to %g: want a minimum above 0, and then a maximum", ratio[0], ratio[1])
	case byArea && !(0 < area[0] && area[0] <= area[1] && area[1] <= 1):
		return fmt.Errorf("crop area %g to %g: want a minimum above 0, and then a maximum of at most 1", area[0], area[1])
	case byArea && bySide:
		return errors.New("give a random crop either its area or the picture's shorter side")
	case (byArea || bySide) && spec.Width == 0:
		return errors.New("random crops need a width and a height to be scaled to")
	case bySide && (side[0] < min(spec.Width, spec.Height) || side[0] > side[1]):
		return fmt.Errorf("shorter side %d to %d: want a minimum that holds the crop of %dx%d, and then a maximum",
			side[0], side[1], spec.Width, spec.Height)
	}
	return nil
}

// SpecOfCrops returns the spec that scales the recipe's crops. A random crop takes the place of scaling by the shorter
// side and of a model's own placing, which would crop the picture again.
func (r Recipe) SpecOfCrops(spec convert.Spec) convert.Spec {
	placesItself := spec.ShorterSide > 0 || spec.Placer != nil
	if r.CropShorterSide != [2]int{} || r.CropArea != [2]float64{} && placesItself {
		spec.ShorterSide, spec.Placer, spec.Fit, spec.CropFraction = 0, nil, convert.Stretch, 0
	}
	return spec
}

// drawCrop takes as many random numbers with a crop as without, so that a crop changes no clip's frames.
func (r Recipe) drawCrop(random *rand.Rand, spec convert.Spec) *Crop {
	size, shape := random.Float64(), random.Float64()
	crop := &Crop{across: random.Float64(), down: random.Float64()}
	switch {
	case r.CropArea != [2]float64{}:
		ratios := cmp.Or(r.CropRatio, defaultCropRatio)
		crop.area = r.CropArea[0] + size*(r.CropArea[1]-r.CropArea[0])
		crop.ratio = ratios[0] * math.Pow(ratios[1]/ratios[0], shape)
	case r.CropShorterSide != [2]int{}:
		side := r.CropShorterSide[0] + pick(size, r.CropShorterSide[1]-r.CropShorterSide[0]+1)
		crop.heightInSides = float64(spec.Height) / float64(side)
		crop.ratio = float64(spec.Width) / float64(spec.Height)
	default:
		return nil
	}
	return crop
}

// Apply takes over a clip's frames, and returns views of the crop in each frame's region.
func (c *Crop) Apply(frames job.FrameBatch) job.FrameBatch {
	defer frames.Release()
	views := make(job.FrameBatch, len(frames))
	for i, frame := range frames {
		views[i] = frame.View(c.within(frame.Region(), shownPixelAspect(frame)))
	}
	return views
}

// shownPixelAspect returns a pixel's width over its height, once the picture is upright.
func shownPixelAspect(frame *interop.Frame) float64 {
	aspect := cmp.Or(frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
		return 1 / aspect
	}
	return aspect
}

// within returns the crop's pixels in a region. A crop that does not fit shrinks, and keeps its shape.
func (c *Crop) within(region image.Rectangle, pixelAspect float64) image.Rectangle {
	shownWidth, shownHeight := float64(region.Dx())*pixelAspect, float64(region.Dy())
	height := c.heightInSides * min(shownWidth, shownHeight)
	if c.area > 0 {
		height = math.Sqrt(c.area * shownWidth * shownHeight / c.ratio)
	}
	height = min(height, shownHeight, shownWidth/c.ratio)
	width := height * c.ratio / pixelAspect
	size := image.Pt(max(int(math.Round(width)), 1), max(int(math.Round(height)), 1))
	room := region.Size().Sub(size)
	corner := region.Min.Add(image.Pt(pick(c.across, room.X+1), pick(c.down, room.Y+1)))
	return image.Rectangle{Min: corner, Max: corner.Add(size)}
}
