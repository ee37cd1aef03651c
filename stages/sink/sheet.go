package sink

import (
	"image"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/draw"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	maxCells    = 64
	maxCellSide = 640
)

// sheet is a contact sheet of evenly spaced frames. Whenever it overflows it drops every other one, so it needs
// neither the number of frames beforehand nor more memory for more of them.
type sheet struct {
	cells  []*image.RGBA
	stride int
}

func (s *sheet) add(spec convert.Spec, row int, data []byte) {
	if s.stride = max(s.stride, 1); row%s.stride != 0 {
		return
	}
	if len(s.cells) == maxCells {
		for i := range maxCells / 2 {
			s.cells[i] = s.cells[2*i]
		}
		s.cells, s.stride = s.cells[:maxCells/2], 2*s.stride
	}
	s.cells = append(s.cells, Picture(spec, data))
	// The first stays whole for as long as it may turn out to be the only one.
	if len(s.cells) > 1 {
		s.cells[0], s.cells[len(s.cells)-1] = thumbnail(s.cells[0]), thumbnail(s.cells[len(s.cells)-1])
	}
}

func thumbnail(whole *image.RGBA) *image.RGBA {
	size := whole.Rect.Size()
	longer := max(size.X, size.Y)
	if longer <= maxCellSide {
		return whole
	}
	small := image.NewRGBA(image.Rect(0, 0, max(size.X*maxCellSide/longer, 1), max(size.Y*maxCellSide/longer, 1)))
	draw.BiLinear.Scale(small, small.Rect, whole, whole.Rect, draw.Src, nil)
	return small
}

func (s *sheet) encode(w io.Writer) error {
	columns, cell := int(math.Ceil(math.Sqrt(float64(len(s.cells))))), s.cells[0].Rect
	all := image.NewRGBA(image.Rect(0, 0, columns*cell.Dx(), compute.CeilDiv(len(s.cells), columns)*cell.Dy()))
	draw.Draw(all, all.Rect, image.Black, image.Point{}, draw.Src)
	for i, picture := range s.cells {
		draw.Draw(all, cell.Add(image.Pt(i%columns*cell.Dx(), i/columns*cell.Dy())), picture, image.Point{}, draw.Src)
	}
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, all)
}

// Picture turns one row of a tensor back into something to look at, undoing the normalisation of the spec that made
// it. The spec must have a size.
func Picture(spec convert.Spec, row []byte) *image.RGBA {
	spec = spec.Resolve(nil)
	values, pixels := spec.DType.Float32s(row), spec.Width*spec.Height
	channels := len(values) / pixels
	pixelStride, channelStride := 1, pixels
	if spec.Layout == convert.NHWC {
		pixelStride, channelStride = channels, 1
	}
	picture := image.NewRGBA(image.Rect(0, 0, spec.Width, spec.Height))
	for c := range 3 {
		from := min(c, channels-1)
		if spec.Channels == convert.BGR {
			from = 2 - c
		}
		gain, bias := spec.Levels(from)
		for i := range pixels {
			level := 255 * (float64(values[i*pixelStride+from*channelStride]) - bias) / gain
			picture.Pix[4*i+c], picture.Pix[4*i+3] = uint8(min(max(level+0.5, 0), 255)), 255
		}
	}
	return picture
}
