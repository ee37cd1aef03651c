package infer

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// Result is what a model gave for one picture or clip. The head decides which one of its fields is not nil.
type Result struct {
	// Detections and Classes have the best first.
	Detections []Detection
	Classes    []Class
	// Outputs have no batch axis.
	Outputs []Array
	// Carried is set where the gate carried the result over from an earlier frame. Its boxes are drawn dashed.
	Carried bool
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
	// Corners holds the four corners of a rotated box, in order around it, or is nil. They are not clipped. Box is then
	// their bounds, clipped.
	Corners [][2]float64
	// Landmarks are a face's points, x first.
	Landmarks [][2]float64
	// Keypoints holds x, y and a score for each point of a pose model. The score is 1 if the model gives none.
	// They are clipped as Box is.
	Keypoints [][3]float64
	// Mask is nil unless the model gives instance masks.
	Mask *Mask
	// Track is a tracker's number for the object, from 1. It is 0 where no tracker has numbered the object.
	Track int
	// Then is what a second model gave for the box, or nil.
	Then *Result
}

// IoU returns the overlap that NMS goes by: the ProbIoU of two rotated boxes, and otherwise the boxes' IoU.
func (d Detection) IoU(other Detection) float64 {
	if len(d.Corners) == 4 && len(other.Corners) == 4 {
		return head.ProbIoU(d.Corners, other.Corners)
	}
	return d.Box.IoU(other.Box)
}

// Shifted returns a copy that is moved by an offset with all its parts, including what a second model found in it.
// Nothing is clipped, except that a mask ends at the picture's edges.
func (d Detection) Shifted(by [2]float64) Detection {
	d = d.clone()
	d.shift(by)
	return d
}

func (d *Detection) shift(by [2]float64) {
	for axis, offset := range by {
		d.Box[axis] += offset
		d.Box[2+axis] += offset
		for i := range d.Corners {
			d.Corners[i][axis] += offset
		}
		for i := range d.Landmarks {
			d.Landmarks[i][axis] += offset
		}
		for i := range d.Keypoints {
			d.Keypoints[i][axis] += offset
		}
	}
	if d.Mask != nil {
		d.Mask = &Mask{d.Mask.pixels.Shifted(by)}
	}
	if d.Then != nil {
		for i := range d.Then.Detections {
			d.Then.Detections[i].shift(by)
		}
	}
}

// Box is x1, y1, x2, y2. Its coordinates are continuous: pixel i spans i to i+1.
type Box [4]float64

// BoxOf returns the box that covers a rectangle's pixels.
func BoxOf(r image.Rectangle) Box { return Box(head.BoxOf(r)) }

// Rectangle returns the pixels that the box touches.
func (b Box) Rectangle() image.Rectangle {
	return image.Rect(int(math.Floor(b[0])), int(math.Floor(b[1])), int(math.Ceil(b[2])), int(math.Ceil(b[3])))
}

// Area is 0 for a box that is empty.
func (b Box) Area() float64 { return head.Box(b).Area() }

// Intersect returns the part that two boxes share, which may be empty.
func (b Box) Intersect(other Box) Box { return Box(head.Box(b).Intersect(head.Box(other))) }

// IoU returns the area of two boxes' intersection, over the area of their union.
func (b Box) IoU(other Box) float64 { return head.Box(b).IoU(head.Box(other)) }

// Array is a model's output, on the host.
type Array struct {
	Name  string
	DType interop.DType
	Shape []int
	// Data is dense and little-endian.
	Data []byte
}

// newResult gives a head's result its public types and its labels. A field that is nil stays nil.
func newResult(decoded head.Result, names classNames) (r Result) {
	if decoded.Detections != nil {
		r.Detections = make([]Detection, len(decoded.Detections))
	}
	for i, d := range decoded.Detections {
		r.Detections[i] = Detection{
			Class: names.label(d.Class), Box: Box(d.Box), Corners: d.Corners, Landmarks: d.Landmarks, Keypoints: d.Keypoints,
		}
		if d.Mask != nil {
			r.Detections[i].Mask = &Mask{*d.Mask}
		}
	}
	if decoded.Classes != nil {
		r.Classes = make([]Class, len(decoded.Classes))
	}
	for i, class := range decoded.Classes {
		r.Classes[i] = names.label(class)
	}
	for _, output := range decoded.Outputs {
		r.Outputs = append(r.Outputs, Array(output))
	}
	return r
}
