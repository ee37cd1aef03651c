package preprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// qwen has the defaults of one generation of Qwen-VL's video processor.
type qwen struct {
	pixelBudget
	sampling frameSampling
}

var (
	// qwen2 serves Qwen2.5-VL too.
	qwen2 = qwen{
		pixelBudget{
			patches:   convert.Patches{Side: 14, Frames: 2, Merge: 2},
			minPixels: 128 * 28 * 28, maxPixels: 768 * 28 * 28, maxTokens: 128_000,
		},
		frameSampling{minFrames: 4, maxFrames: 768},
	}
	qwen3 = qwen{
		pixelBudget{
			patches:   convert.Patches{Side: 16, Frames: 2, Merge: 2},
			minPixels: 128 * 32 * 32, maxPixels: 768 * 32 * 32, maxTokens: 768, isForWholeClip: true,
		},
		frameSampling{isOn: true, fps: 2, minFrames: 4, maxFrames: 768},
	}
)

func (q qwen) finish(p *Preprocessing, c config) error {
	budget, resizes := q.pixelBudget, true
	if c.has("size") { // it replaces both defaults
		budget.minPixels, budget.maxPixels = 0, 0
	}
	size := struct {
		Min *int `json:"shortest_edge"`
		Max *int `json:"longest_edge"`
	}{&budget.minPixels, &budget.maxPixels}
	sampling, samplingErr := readSampling(c, q.sampling)
	err := c.decode(map[string]any{
		"do_resize": &resizes, "size": &size, "cap_pixels_per_frame": &budget.capsFrames,
		"patch_size": &budget.patches.Side, "temporal_patch_size": &budget.patches.Frames,
		"merge_size": &budget.patches.Merge, "max_video_tokens": &budget.maxTokens,
	})
	// Only the older class reads these keys, which overrule "size".
	if err == nil && !q.isForWholeClip {
		err = c.decode(map[string]any{"min_pixels": &budget.minPixels, "max_pixels": &budget.maxPixels})
	}
	if err := cmp.Or(err, samplingErr); err != nil {
		return err
	}
	if c.has("size") && min(budget.minPixels, budget.maxPixels) == 0 {
		return fmt.Errorf(`%s: %s is not valid: want "shortest_edge" and "longest_edge"`, c.path, c.quote("size"))
	}
	if err := cmp.Or(convert.Spec{Patches: budget.patches}.Validate(), budget.check()); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	p.Patches = budget.patches
	if resizes {
		p.Sizer = budget
	}
	if !q.isForWholeClip {
		p.Choose = sampling.ifOn(func(v Video) []int { return sampling.likeQwen2(v, budget.patches.Frames) })
	} else if sampling.isOn {
		p.Choose = sampling.likeQwen3
	}
	return nil
}

// pixelBudget is a [convert.Sizer]. It rounds a picture's sides to whole blocks of patches, and scales the picture if
// it then has too many or too few pixels.
type pixelBudget struct {
	patches              convert.Patches
	minPixels, maxPixels int
	// isForWholeClip says that the pixels of all frames count together, as for Qwen3-VL.
	isForWholeClip bool
	// capsFrames applies maxTokens, which is for the whole clip if the pixels are for each frame, and vice versa.
	capsFrames bool
	maxTokens  int
}

func (b pixelBudget) check() error {
	const maxPixels, maxTokens = 1 << 40, 1 << 24
	switch {
	case b.minPixels < 1 || b.maxPixels < b.minPixels || b.maxPixels > maxPixels:
		return fmt.Errorf("a budget of %d to %d pixels: want a minimum from 1, and a maximum that is no lower",
			b.minPixels, b.maxPixels)
	case b.patches.Side < 1 || b.maxTokens < 1 || b.maxTokens > maxTokens:
		return fmt.Errorf("patches of %d pixels, and %d tokens: want both from 1", b.patches.Side, b.maxTokens)
	}
	return nil
}

// overriddenBy applies the options' bounds. A bound that is given moves the other bound out of its way.
func (b pixelBudget) overriddenBy(options Options) pixelBudget {
	b.minPixels = cmp.Or(options.MinPixels, min(b.minPixels, cmp.Or(options.MaxPixels, b.minPixels)))
	b.maxPixels = cmp.Or(options.MaxPixels, max(b.maxPixels, b.minPixels))
	return b
}

// Size implements [convert.Sizer].
func (b pixelBudget) Size(picture image.Point, frames int) image.Point {
	block, counted := float64(b.patches.BlockSide()), 1.0
	width, height := float64(picture.X), float64(picture.Y)
	if b.isForWholeClip {
		counted = float64(compute.RoundUp(frames, b.patches.Frames))
		scale := max(block/width, block/height, 1)
		width, height = math.Trunc(width*scale), math.Trunc(height*scale)
	}
	inBlocks := func(round func(float64) float64, width, height float64) image.Point {
		return image.Pt(int(round(width/block)), int(round(height/block))).Mul(int(block))
	}
	size := inBlocks(math.RoundToEven, width, height)
	pixels, maxPixels := counted*float64(size.X*size.Y), float64(b.maxPixelsFor(frames))
	switch {
	case pixels > maxPixels:
		shrink := math.Sqrt(counted * height * width / maxPixels)
		size = inBlocks(math.Floor, max(width/shrink, block), max(height/shrink, block))
	case pixels < float64(b.minPixels):
		grow := math.Sqrt(float64(b.minPixels) / (counted * height * width))
		size = inBlocks(math.Ceil, width*grow, height*grow)
	}
	return size
}

func (b pixelBudget) maxPixelsFor(frames int) int {
	if !b.capsFrames {
		return b.maxPixels
	}
	tokenPixels := b.maxTokens * b.patches.BlockSide() * b.patches.BlockSide()
	floor := int(float64(b.minPixels) * 1.05)
	if b.isForWholeClip {
		return max(min(tokenPixels, b.maxPixels/frames), floor) * frames
	}
	return max(min(b.maxPixels, int(float64(tokenPixels)*0.9)*b.patches.Frames/frames), floor)
}
