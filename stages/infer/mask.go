package infer

import (
	"image"

	"github.com/vidinfer/vidinfer/stages/infer/internal/mask"
)

// Mask is the set of a picture's pixels that belong to one object. It never changes, so it may be shared freely.
//
// A mask holds the model's logits, at the model's resolution. Area, Alpha and RLE work out the pixels at each call, so
// a mask that nobody reads costs little.
type Mask struct{ pixels mask.Mask }

// NewMask returns the mask of the pixels that are at least half opaque, in a picture of the given size. The image may
// cover any part of the picture, and is copied.
func NewMask(size image.Point, alpha *image.Alpha) *Mask { return &Mask{mask.FromAlpha(size, alpha)} }

// Size returns the whole picture's width and height, also if the model saw only a region.
func (m *Mask) Size() image.Point { return m.pixels.Size() }

// Bounds returns a rectangle of the picture that holds all the mask's pixels, perhaps with a narrow margin.
func (m *Mask) Bounds() image.Rectangle { return m.pixels.Bounds() }

// Area counts the mask's pixels.
func (m *Mask) Area() int { return m.pixels.Area() }

// Alpha returns a new image that covers Bounds, in the picture's coordinates. It is 255 inside the mask, and 0
// elsewhere.
func (m *Mask) Alpha() *image.Alpha { return m.pixels.Alpha() }

// RLE returns the counts of COCO's uncompressed run-length encoding. The runs cover the whole picture, column by
// column, and the first is a run of zeros.
func (m *Mask) RLE() []int { return m.pixels.RLE() }

// Union returns the pixels that are in either of two masks of one picture. Either mask may be nil.
func (m *Mask) Union(other *Mask) *Mask {
	switch {
	case m == nil:
		return other
	case other == nil:
		return m
	}
	return &Mask{m.pixels.Union(other.pixels)}
}

// Crop returns the mask's pixels whose centres lie inside a box. It returns nil for a nil mask.
func (m *Mask) Crop(box Box) *Mask {
	if m == nil {
		return nil
	}
	return &Mask{m.pixels.Cropped(box)}
}
