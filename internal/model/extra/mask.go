package extra

import (
	"errors"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// mask is 1 on the picture and 0 on padding. Its shape is [N, H, W] or [N, 1, H, W]. A model scales its mask to its
// feature maps, so the mask need not have the tensor's size: many exports fix it at 64×64.
type mask struct{}

func (mask) check(input modelio.Port, _ image.Point) error {
	hasOneChannel := len(input.Shape) == 4 && input.Shape[1] <= 1
	if len(input.Shape) != 3 && !hasOneChannel {
		return errors.New("is not one mask for each picture")
	}
	return nil
}

func (mask) shape(input modelio.Port, batch Batch) []int {
	last := len(input.Shape) - 1
	shape := slices.Repeat([]int{1}, len(input.Shape))
	shape[0] = batch.Rows
	shape[last-1] = fixedOr(input.Shape[last-1], batch.Size.Y)
	shape[last] = fixedOr(input.Shape[last], batch.Size.X)
	return shape
}

func (mask) fill(array modelio.Array, batch Batch) {
	last := len(array.Shape) - 1
	cells := image.Pt(array.Shape[last], array.Shape[last-1])
	one := encode(array.DType, 1)
	ones := slices.Repeat(one, cells.X)
	for row := range batch.Rows {
		picture := batch.Pictures[min(row, len(batch.Pictures)-1)]
		covered := cellsUnder(picture, batch.Size, cells)
		data := array.Row(row).Data
		for y := covered.Min.Y; y < covered.Max.Y; y++ {
			copy(data[(y*cells.X+covered.Min.X)*len(one):], ones[:covered.Dx()*len(one)])
		}
	}
}

// cellsUnder returns the cells that a picture touches, in a grid that is laid over a tensor of a size.
func cellsUnder(picture image.Rectangle, size, cells image.Point) image.Rectangle {
	picture = picture.Intersect(image.Rectangle{Max: size})
	return image.Rect(
		picture.Min.X*cells.X/size.X, picture.Min.Y*cells.Y/size.Y,
		(picture.Max.X*cells.X+size.X-1)/size.X, (picture.Max.Y*cells.Y+size.Y-1)/size.Y)
}
