package infer

import (
	"errors"
	"fmt"
	"image"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

// Image returns the whole picture at its own size, even if the model saw only a region of it. The boxes' coordinates
// are therefore the image's. The image is an [*image.RGBA] that the caller owns and may draw on.
//
// Call Image before the inference is released. For a smaller image, use [convert.Image].
func (i *Inference) Image() (image.Image, error) {
	if err := i.checkFrame(); err != nil {
		return nil, err
	}
	return i.imageOf(image.Rectangle{Max: i.Frame.Size()})
}

// Crop returns the pixels that a box touches, cut from the full-size frame and not from the model's input. The box is
// clipped to the picture, and it is an error if nothing is left. The image is an [*image.RGBA] that the caller owns,
// and its top left corner is (0, 0).
//
// Call Crop before the inference is released.
func (i *Inference) Crop(box Box) (image.Image, error) {
	if err := i.checkFrame(); err != nil {
		return nil, err
	}
	if box.Area() == 0 {
		return nil, fmt.Errorf("the box %v is empty", box)
	}
	size := i.Frame.Size()
	inside := box.Intersect(BoxOf(image.Rectangle{Max: size}))
	if inside.Area() == 0 {
		return nil, fmt.Errorf("the box %v is outside the %dx%d picture", box, size.X, size.Y)
	}
	return i.imageOf(inside.Rectangle())
}

// checkFrame says why the inference's frame cannot be read, if it cannot.
func (i *Inference) checkFrame() error {
	if i.Frame == nil {
		return errors.New("the inference has no frame")
	}
	if i.released {
		return fmt.Errorf("the inference's frame is %w", interop.ErrReleased)
	}
	return i.Frame.Validate()
}

func (i *Inference) imageOf(region image.Rectangle) (image.Image, error) {
	view := i.Frame.View(region)
	defer view.Release()
	picture, err := convert.Image(view, 0, 0)
	if err != nil {
		return nil, err
	}
	return picture, nil
}
