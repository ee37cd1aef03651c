package infer

import (
	"fmt"
	"image"
	"math"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Result is what a model gave for one picture or clip. One field is not nil, as the head decides.
type Result struct {
	// Detections and Classes have the best first.
	Detections []Detection
	Classes    []Class
	// Outputs have no batch axis.
	Outputs []Array
}

// Class is one of a model's classes, with its score from 0 to 1.
type Class struct {
	Index int
	// Label is the index in digits where the classes have no names.
	Label string
	Score float64
}

// Detection is an object, in the picture's pixels.
type Detection struct {
	Class
	// Box is clipped to the frame's region.
	Box Box
	// Landmarks are points, x first.
	Landmarks [][2]float64
	// Track is a tracker's number for the object, from 1, or 0 without one.
	Track int
	// Then is what a second model gave for the box, or nil.
	Then *Result
}

// Box is x1, y1, x2, y2. Its coordinates are continuous: pixel i spans i to i+1.
type Box [4]float64

// BoxOf returns the box that covers a rectangle's pixels.
func BoxOf(r image.Rectangle) Box {
	return Box{float64(r.Min.X), float64(r.Min.Y), float64(r.Max.X), float64(r.Max.Y)}
}

// Rectangle returns the pixels that the box touches.
func (b Box) Rectangle() image.Rectangle {
	return image.Rect(int(math.Floor(b[0])), int(math.Floor(b[1])), int(math.Ceil(b[2])), int(math.Ceil(b[3])))
}

// Area is 0 for a box that is empty.
func (b Box) Area() float64 {
	if b[2] > b[0] && b[3] > b[1] {
		return (b[2] - b[0]) * (b[3] - b[1])
	}
	return 0
}

// Intersect returns what two boxes share, which may be empty.
func (b Box) Intersect(other Box) Box {
	return Box{max(b[0], other[0]), max(b[1], other[1]), min(b[2], other[2]), min(b[3], other[3])}
}

// IoU is the area that two boxes share, over the area that they cover.
func (b Box) IoU(other Box) float64 {
	shared := b.Intersect(other).Area()
	if shared == 0 {
		return 0
	}
	return shared / (b.Area() + other.Area() - shared)
}

// Array is a model's output, on the host.
type Array struct {
	Name  string
	DType interop.DType
	Shape []int
	// Data is dense and little-endian.
	Data []byte
}

func (a Array) port() Port { return Port{a.Name, a.DType, a.Shape} }

// floats copies only where it must convert.
func (a Array) floats() []float32 {
	if a.DType == interop.F32 {
		return compute.Cast[float32](a.Data)
	}
	return a.DType.Float32s(a.Data)
}

// row returns one picture's part of a batch's output.
func (a Array) row(i int) Array {
	size := len(a.Data) / a.Shape[0]
	return Array{a.Name, a.DType, a.Shape[1:], a.Data[i*size:][:size:size]}
}

func (a Array) validate() error {
	if size := elements(a.Shape) * a.DType.ByteSize(); size != len(a.Data) || a.DType.ByteSize() == 0 {
		return fmt.Errorf("output %s has %d bytes", a.port(), len(a.Data))
	}
	return nil
}

func elements(shape []int) int {
	product := 1
	for _, n := range shape {
		product *= n
	}
	return product
}
