package interop

import (
	"fmt"
)

// planarRGB is the format whose planes are green, blue and red, in that order.
const planarRGB Format = "gbrp"

// Frame returns one row of a tensor as a frame with the given stamp, without copying. With it, the output of a user's
// kernel can go on to any stage that takes frames. The tensor must be U8, and have one of these shapes:
//
//	[N, H, W, 3]  packed RGB (rgb24)
//	[N, 3, H, W]  planar RGB (gbrp)
//	[N, H, W, 1], [N, 1, H, W] or [N, H, W]  grey
//
// If the last of four axes has a length of 1 or 3, that axis is taken for the channels. Levels run from 0 to 255.
//
// Frame does not wait. Stages that read the frame wait for the tensor's work, through the frame's Fence. The frame
// retains the tensor until its own last release, so the caller may release the tensor at once. Nothing may write to the
// tensor while the frame is in use. The frame lies on the tensor's device, or in host memory for the kinds CPU and Go.
func (t *Tensor) Frame(row int, stamp Stamp) (*Frame, error) {
	shape := t.Shape()
	surface, err := surfaceOfShape(t.DType(), shape)
	if err != nil {
		return nil, err
	}
	if row < 0 || row >= shape[0] {
		return nil, fmt.Errorf("there is no row %d in a tensor of shape %v", row, shape)
	}
	memory, ready, err := t.inner().Lend()
	if err != nil {
		return nil, err
	}

	frame := &Frame{Surface: surface, Stamp: stamp, OnRelease: t.Release}
	if ready != nil {
		frame.Fence = ready
	}
	layout := surface.Format.layout()
	pitch, rows := layout.PlaneSize(0, surface.Width, surface.Height)
	rowStart := row * t.ByteSize() / shape[0]
	for channel, component := range layout.Components {
		offset := rowStart
		if surface.Format == planarRGB {
			offset += channel * pitch * rows
		}
		frame.Planes[component.Plane] = Plane{Memory: Memory(memory), Offset: offset, Pitch: pitch}
	}
	return frame, nil
}

// surfaceOfShape returns the surface, without its planes, that a row of a tensor holds.
func surfaceOfShape(dtype DType, shape []int) (Surface, error) {
	if dtype != U8 {
		return Surface{}, fmt.Errorf("a frame cannot show a tensor of %s: want %s", dtype, U8)
	}
	s := Surface{Color: Color{Range: Full}}
	switch {
	case len(shape) == 4 && shape[3] == 3:
		s.Format, s.Height, s.Width = RGB24, shape[1], shape[2]
	case len(shape) == 4 && shape[3] == 1:
		s.Format, s.Height, s.Width = Gray8, shape[1], shape[2]
	case len(shape) == 4 && shape[1] == 3:
		s.Format, s.Height, s.Width = planarRGB, shape[2], shape[3]
	case len(shape) == 4 && shape[1] == 1:
		s.Format, s.Height, s.Width = Gray8, shape[2], shape[3]
	case len(shape) == 3 && shape[2] != 3: // [H, W, 3] is an RGB picture that lacks the batch axis.
		s.Format, s.Height, s.Width = Gray8, shape[1], shape[2]
	default:
		return Surface{}, fmt.Errorf(
			"a frame cannot show a tensor of shape %v: want NHWC or NCHW with 1 or 3 channels, or NHW for grey", shape)
	}
	return s, s.checkSize()
}
