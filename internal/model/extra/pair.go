package extra

import (
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// pair is an input of two numbers for each picture, which follow from the tensor's size.
type pair func(size image.Point) (first, second int)

func (p pair) check(input modelio.Port, size image.Point) error {
	if len(input.Shape) != 2 || input.Shape[1] > 0 && input.Shape[1] != 2 {
		return errors.New("does not take two numbers for each picture")
	}
	first, second := p(size)
	for _, number := range []int{first, second} {
		if number > 0 && input.DType.Float32s(encode(input.DType, number))[0] != float32(number) {
			return fmt.Errorf("cannot hold the number %d", number)
		}
	}
	return nil
}

// shape keeps a fixed number of rows. All rows are alike, and a model may broadcast a single row over its batch.
func (pair) shape(input modelio.Port, batch Batch) []int {
	return []int{fixedOr(input.Shape[0], batch.Rows), 2}
}

func (p pair) fill(array modelio.Array, batch Batch) {
	first, second := p(batch.Size)
	row := slices.Concat(encode(array.DType, first), encode(array.DType, second))
	copy(array.Data, slices.Repeat(row, array.Shape[0]))
}

// squareSize is a size whose order of width and height differs between makers, so it is given only for a square.
type squareSize struct{ pair }

func (s squareSize) check(input modelio.Port, size image.Point) error {
	if size.X != size.Y || size.X < 0 {
		return errors.New("may want the width or the height first, so the model's pictures must be square")
	}
	return s.pair.check(input, size)
}

// fixedOr returns the length that a model declares for an axis, or another length if the axis is open.
func fixedOr(declared, other int) int {
	if declared > 0 {
		return declared
	}
	return other
}
