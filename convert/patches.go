package convert

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// Patches is the layout that the vision transformers of the Qwen-VL family take. A row of the tensor is one patch, as
// [channel, frame, y, x]. The rows are in order of time, then of blocks in raster order, and then of each block's
// patches in raster order. A clip's last frame is repeated to fill its last patches.
type Patches struct {
	// Side is a patch's width and height in pixels, and Frames is its length in time.
	Side, Frames int
	// Merge is a block's width and height in patches. The model merges each block into one token.
	Merge int
}

// BlockSide is a block's width and height in pixels. It must divide both sides of the size.
func (p Patches) BlockSide() int { return p.Side * p.Merge }

// HasPatches reports whether Patches is set.
func (s Spec) HasPatches() bool { return s.Patches != Patches{} }

// Grid returns a clip's length, height and width in patches. The spec must have Patches, a size and a ClipLength.
func (s Spec) Grid() [3]int {
	p := s.Patches
	return [3]int{compute.CeilDiv(s.ClipLength, p.Frames), s.Height / p.Side, s.Width / p.Side}
}

func (s Spec) patchElements() int {
	return s.Channels.count() * s.Patches.Frames * s.Patches.Side * s.Patches.Side
}

// paddedClipLength counts a clip's frames in the tensor, with the repeats that fill its last patches.
func (s Spec) paddedClipLength() int {
	return compute.RoundUp(max(s.ClipLength, 1), max(s.Patches.Frames, 1))
}

func (s Spec) checkPatches() error {
	const maxSide, maxFrames, maxMerge = 256, 64, 16
	p := s.Patches
	switch {
	case !s.HasPatches():
		return nil
	case min(p.Side, p.Frames, p.Merge) < 1 || p.Side > maxSide || p.Frames > maxFrames || p.Merge > maxMerge:
		return fmt.Errorf("patches of %d pixels and %d frames, merged by %d: want from 1 to %d, %d and %d",
			p.Side, p.Frames, p.Merge, maxSide, maxFrames, maxMerge)
	case s.Layout == NHWC || s.Layout == NCTHW:
		return fmt.Errorf("the layout %s does not go with patches, which have an order of their own", s.Layout)
	case s.ShorterSide > 0:
		return errors.New("a shorter side does not go with patches, whose sides must be whole blocks")
	case s.Width%p.BlockSide() != 0 || s.Height%p.BlockSide() != 0:
		return fmt.Errorf("size %dx%d: these patches need multiples of %d", s.Width, s.Height, p.BlockSide())
	}
	return nil
}
