// Package picture turns the rows of tensors back into images, and lays images out on a contact sheet.
package picture

import (
	"image"

	"github.com/vidinfer/vidinfer/convert"
)

// WithRowSize returns the spec with the width and height of a tensor's row, given the row's three-dimensional shape.
func WithRowSize(spec convert.Spec, shape []int) convert.Spec {
	if spec.Layout == convert.NHWC {
		spec.Height, spec.Width = shape[0], shape[1]
	} else {
		spec.Height, spec.Width = shape[1], shape[2]
	}
	return spec
}

// FromRow converts one row of a tensor to an image, and undoes the normalisation of the spec that made the row. The
// spec must have a size.
func FromRow(spec convert.Spec, row []byte) *image.RGBA {
	spec = spec.Resolve(nil)
	values := spec.DType.Float32s(row)
	pixels := spec.Width * spec.Height
	channels := len(values) / pixels
	pixelStride, channelStride := 1, pixels
	if spec.Layout == convert.NHWC {
		pixelStride, channelStride = channels, 1
	}
	rgba := image.NewRGBA(image.Rect(0, 0, spec.Width, spec.Height))
	for c := range 3 {
		from := min(c, channels-1) // grey fills all three channels
		if spec.Channels == convert.BGR {
			from = 2 - c
		}
		gain, bias := spec.Levels(from)
		for i := range pixels {
			level := 255 * (float64(values[i*pixelStride+from*channelStride]) - bias) / gain
			rgba.Pix[4*i+c] = uint8(min(max(level+0.5, 0), 255))
			rgba.Pix[4*i+3] = 255
		}
	}
	return rgba
}
