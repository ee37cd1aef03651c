package convert

import (
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/interop"
)

// Sizer is a rule of one's own for a tensor's size. It must be safe for concurrent use.
type Sizer interface {
	// Size returns the size for a picture, both in pixels. frames is the length of the picture's clip, or else 1.
	Size(picture image.Point, frames int) image.Point
}

// Placer is a fit of one's own. It must be safe for concurrent use.
type Placer interface {
	// Place says where a picture goes in a tensor, given their sizes in pixels. The pixel aspect ratio plays no part.
	Place(picture, tensor image.Point) Placement
}

// Placement is the rectangle that a picture is scaled to, in a tensor's pixels. It must overlap the tensor. What
// overhangs the tensor is cropped, and the rest of the tensor is padding.
type Placement struct {
	// Corner is the top left corner.
	Corner image.Point
	// Width and Height are at least 1, and need not be whole.
	Width, Height float64
}

func (p Placement) geometry(picture image.Rectangle) Geometry {
	width, height := math.Round(p.Width), math.Round(p.Height)
	return Geometry{
		Picture: picture,
		Tensor:  image.Rectangle{Min: p.Corner, Max: p.Corner.Add(image.Pt(int(width), int(height)))},
		excess:  extent{p.Width - width, p.Height - height},
	}
}

// checkPlacements returns an error if the spec's Placer leaves a frame out of the tensor. The spec must be resolved.
func (s Spec) checkPlacements(frames []*interop.Frame) error {
	if s.Placer == nil || s.ShorterSide > 0 {
		return nil
	}
	tensor := image.Rect(0, 0, s.Width, s.Height)
	for i, frame := range frames {
		placed := s.Placer.Place(frame.Region().Size(), tensor.Size())
		hasSize := min(placed.Width, placed.Height) >= 1 && max(placed.Width, placed.Height) <= math.MaxInt32
		if !hasSize || !placed.geometry(frame.Region()).Tensor.Overlaps(tensor) {
			return fmt.Errorf("frame %d of the batch is placed at %v with size %gx%g: want some of it in the %dx%d tensor",
				i, placed.Corner, placed.Width, placed.Height, s.Width, s.Height)
		}
	}
	return nil
}
