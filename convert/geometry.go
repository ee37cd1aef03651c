package convert

import (
	"cmp"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/interop"
)

// Geometry is where a picture lands in a tensor. Its coordinates are continuous: pixel i spans i to i+1.
type Geometry struct {
	// Picture is the part of the picture that is used.
	Picture image.Rectangle
	// Tensor is the rectangle that Picture is scaled to. The rest of the tensor is padding. With the fit Crop, the
	// rectangle overhangs the tensor.
	Tensor image.Rectangle
	// excess is how far the picture's right and bottom edges lie past Tensor's. It is 0 without a Placer.
	excess extent
}

type extent struct{ x, y float64 }

// Geometry returns where a frame's region lands in a tensor of this spec.
func (s Spec) Geometry(frame *interop.Frame) Geometry {
	s = s.Resolve(frame)
	if s.ShorterSide > 0 {
		return s.centred(frame, scaledByShorterSide(frame, s.ShorterSide))
	}
	if s.Placer != nil {
		return s.Placer.Place(frame.Region().Size(), image.Pt(s.Width, s.Height)).geometry(frame.Region())
	}
	width, height := displaySize(frame)

	size := image.Pt(s.Width, s.Height)
	var corner image.Point
	switch s.Fit {
	case Letterbox, Pad:
		if float64(s.Width)*height <= float64(s.Height)*width {
			size.Y = max(int(math.Round(float64(s.Width)*height/width)), 1)
		} else {
			size.X = max(int(math.Round(float64(s.Height)*width/height)), 1)
		}
		if s.Fit == Letterbox {
			corner = image.Pt(s.Width, s.Height).Sub(size).Div(2)
		}
	case Crop:
		box := image.Pt(truncate(float64(s.Width)/s.CropFraction), truncate(float64(s.Height)/s.CropFraction))
		return s.centred(frame, covering(frame, box))
	case Stretch:
	}
	return Geometry{Picture: frame.Region(), Tensor: image.Rectangle{Min: corner, Max: corner.Add(size)}}
}

// covering returns the size at which a frame just covers a box. It truncates the side that overhangs, as torchvision's
// Resize does.
func covering(frame *interop.Frame, box image.Point) image.Point {
	width, height := displaySize(frame)
	if float64(box.X)*height >= float64(box.Y)*width {
		return image.Pt(box.X, truncate(float64(box.X)*height/width))
	}
	return image.Pt(truncate(float64(box.Y)*width/height), box.Y)
}

func scaledByShorterSide(frame *interop.Frame, side int) image.Point {
	return covering(frame, image.Pt(side, side))
}

// centred puts a scaled picture in the tensor's middle. It rounds halves to even, as torchvision's CenterCrop does.
func (s Spec) centred(frame *interop.Frame, size image.Point) Geometry {
	corner := image.Pt(
		int(math.RoundToEven(float64(s.Width-size.X)/2)),
		int(math.RoundToEven(float64(s.Height-size.Y)/2)),
	)
	return Geometry{Picture: frame.Region(), Tensor: image.Rectangle{Min: corner, Max: corner.Add(size)}}
}

// displaySize is the size of a frame's region once its pixels have been made square.
func displaySize(frame *interop.Frame) (width, height float64) {
	region := frame.Region()
	aspect := cmp.Or(frame.PixelAspect, 1)
	if frame.Orientation.Transpose {
		return float64(region.Dx()), float64(region.Dy()) * aspect
	}
	return float64(region.Dx()) * aspect, float64(region.Dy())
}

// truncate drops the fraction, but allows for rounding error: 255.9999999999 gives 256.
func truncate(x float64) int { return int(x + 1e-9) }

// ToPicture maps a point in the tensor, such as a box's corner, back to the picture.
func (g Geometry) ToPicture(x, y float64) (float64, float64) {
	size := g.scaledSize()
	return float64(g.Picture.Min.X) + (x-float64(g.Tensor.Min.X))*float64(g.Picture.Dx())/size.x,
		float64(g.Picture.Min.Y) + (y-float64(g.Tensor.Min.Y))*float64(g.Picture.Dy())/size.y
}

// ToTensor is the inverse of ToPicture.
func (g Geometry) ToTensor(x, y float64) (float64, float64) {
	size := g.scaledSize()
	return float64(g.Tensor.Min.X) + (x-float64(g.Picture.Min.X))*size.x/float64(g.Picture.Dx()),
		float64(g.Tensor.Min.Y) + (y-float64(g.Picture.Min.Y))*size.y/float64(g.Picture.Dy())
}

// scaledSize is the exact size of the picture in the tensor's pixels.
func (g Geometry) scaledSize() extent {
	return extent{float64(g.Tensor.Dx()) + g.excess.x, float64(g.Tensor.Dy()) + g.excess.y}
}

// toSurfaceAxes undoes an orientation. It maps a rectangle in an upright area of the given size to the same area as
// the surface stores it.
func toSurfaceAxes(r image.Rectangle, size image.Point, o interop.Orientation) image.Rectangle {
	if o.FlipX {
		r.Min.X, r.Max.X = size.X-r.Max.X, size.X-r.Min.X
	}
	if o.FlipY {
		r.Min.Y, r.Max.Y = size.Y-r.Max.Y, size.Y-r.Min.Y
	}
	if o.Transpose {
		r = image.Rect(r.Min.Y, r.Min.X, r.Max.Y, r.Max.X)
	}
	return r
}
