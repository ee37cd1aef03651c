// Package extra makes the inputs that some models take beside the picture, such as its size or a mask of its padding.
package extra

import (
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// MaskName is the input by which the DETR family of the transformers library is told where the padding is.
const MaskName = "pixel_mask"

// Batch describes the tensor of pictures that the extra inputs go with.
type Batch struct {
	// Size is the tensor's width and height, or −1 for a side that varies.
	Size image.Point
	// Rows is the number of pictures in the tensor, or −1 if that varies.
	Rows int
	// Pictures says where the picture lies in each row. Rows past the last repeat it.
	Pictures []image.Rectangle
}

// convention is the meaning of an input's name.
type convention interface {
	// check returns an error unless the convention can fill an input that a model declares so, for tensors of a size.
	check(input modelio.Port, size image.Point) error
	// shape returns the shape that the input has in a batch.
	shape(input modelio.Port, batch Batch) []int
	// fill writes the input's elements, which start as zeros.
	fill(array modelio.Array, batch Batch)
}

// conventions has every extra input that can be made. A model is told that the tensor is the original picture, so that
// it gives boxes in the tensor's pixels, as other models do.
var conventions = map[string]convention{
	MaskName: mask{},
	// RT-DETR, D-FINE and DEIM.
	"orig_target_sizes": pair(func(size image.Point) (int, int) { return size.X, size.Y }),
	// DETR has the height first, and RT-DETR's forks have the width first.
	"target_sizes": squareSize{func(size image.Point) (int, int) { return size.Y, size.X }},
	// PaddleDetection, which divides boxes by scale_factor.
	"im_shape":     pair(func(size image.Point) (int, int) { return size.Y, size.X }),
	"scale_factor": pair(func(image.Point) (int, int) { return 1, 1 }),
}

// Split separates a model's input of pictures from its extra inputs. It returns an error that names any input that
// cannot be made.
func Split(inputs []modelio.Port) (pictures modelio.Port, extra []modelio.Port, err error) {
	if len(inputs) == 1 {
		return inputs[0], nil, nil
	}
	var others []modelio.Port
	for _, input := range inputs {
		if conventions[input.Name] != nil {
			extra = append(extra, input)
		} else {
			others = append(others, input)
		}
	}
	if len(others) == 0 {
		return pictures, nil, errors.New("it has no input for pictures")
	}
	const minPictureAxes = 4
	at := max(slices.IndexFunc(others, func(p modelio.Port) bool { return len(p.Shape) >= minPictureAxes }), 0)
	pictures = others[at]
	if unknown := slices.Delete(others, at, at+1); len(unknown) > 0 {
		return pictures, nil, fmt.Errorf(
			"there is nothing to give for %s: a model can be given one input of pictures and any of %s, and it needs %d: %s",
			modelio.Describe(unknown), strings.Join(slices.Sorted(maps.Keys(conventions)), ", "),
			len(inputs), modelio.Describe(inputs))
	}
	return pictures, extra, nil
}

// Ports returns the inputs with the shapes that they have in a batch. It returns an error if a model declares an input
// that does not suit its name.
func Ports(inputs []modelio.Port, batch Batch) (ports []modelio.Port, err error) {
	for _, input := range inputs {
		c := conventions[input.Name]
		if c == nil || input.DType.ByteSize() == 0 {
			return nil, fmt.Errorf("there is nothing to give for its input %s", input)
		}
		if err := c.check(input, batch.Size); err != nil {
			return nil, fmt.Errorf("its input %s %w", input, err)
		}
		input.Shape = c.shape(input, batch)
		ports = append(ports, input)
	}
	return ports, nil
}

// Make returns the inputs for a batch, whose size and rows must not vary.
func Make(inputs []modelio.Port, batch Batch) ([]modelio.Array, error) {
	ports, err := Ports(inputs, batch)
	if err != nil {
		return nil, err
	}
	arrays := make([]modelio.Array, len(ports))
	for i, port := range ports {
		size, err := byteSize(port)
		if err != nil {
			return nil, err
		}
		arrays[i] = modelio.Array{Name: port.Name, DType: port.DType, Shape: port.Shape, Data: make([]byte, size)}
		conventions[port.Name].fill(arrays[i], batch)
	}
	return arrays, nil
}

// byteSize returns the size of an input's data. A damaged file may declare any shape, so the size has a limit.
func byteSize(port modelio.Port) (int, error) {
	const maxBytes = 1 << 31
	size := port.DType.ByteSize()
	for _, length := range port.Shape {
		if length < 1 || length > maxBytes/size {
			return 0, fmt.Errorf("its input %s is too large", port)
		}
		size *= length
	}
	return size, nil
}
