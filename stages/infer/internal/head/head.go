// Package head recognises what a model's outputs mean, and decodes them into detections, classes or arrays.
//
// To add a head, write one file that implements [Head], and add one line to the table below.
package head

import (
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer/internal/mask"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// Head reads the outputs of one family of models. A value of it serves a single model.
type Head interface {
	// Guess looks only at the model's files. It returns the preprocessing for the probe run, and reports whether the
	// metadata and the outputs' names and shapes suggest this head.
	Guess(model *modelfile.Model) (probe preprocess.Preprocessing, likely bool)
	// Recognise examines a probe run, and remembers what Decode needs to know. It returns errMismatch if the outputs
	// are another head's. Any other error ends the search for a head.
	Recognise(probe *Probe) (Traits, error)
	// Decode returns a result for each of a batch's pictures. It is called from several goroutines at once.
	Decode(batch Batch, options Options) ([]Result, error)
}

// table lists the heads, in the order in which they are tried.
var table = []entry{
	{yunetName, detector, func() Head { return new(yunet) }},
	{boxesName, detector, func() Head { return new(finalBoxes) }},
	{detrName, detector, func() Head { return new(detr) }},
	{yoloxName, detector, func() Head { return new(yolox) }},
	{yolov5Name, detector, func() Head { return new(yolov5) }},
	{yolov8Name, detector, func() Head { return new(yolov8) }},
	{classifyName, other, func() Head { return new(classifier) }},
	{rawName, other, func() Head { return new(raw) }},
}

type entry struct {
	name   string
	kind   kind
	create func() Head
}

// kind tells the heads that give boxes from the other heads.
type kind int

const (
	other kind = iota
	detector
)

// Auto stands in place of a head's name, to let the model's outputs choose the head.
const Auto = "auto"

// errMismatch says that a model's outputs do not have the form that a head reads.
var errMismatch = errors.New("the outputs are another head's")

// Traits are what a head has learnt of a model.
type Traits struct {
	// Preprocessing is the usual preprocessing of the model's family.
	Preprocessing preprocess.Preprocessing
	// Explained lists the indices of the outputs that the head reads, or knows to add nothing to those.
	Explained []int
	// Classes is the number of classes, or 0 where the outputs do not tell.
	Classes int
	// HighestClass is the highest class that the probe run gave, where Classes is 0.
	HighestClass int
	// HasBackground is set if the model has one more class, which means "no object" and is never reported.
	HasBackground bool
	// Labels is set where the family always has the same classes, or keeps their names in a place of its own.
	Labels []string
	// ReadsDevice is set if Decode can read outputs that stay on a device. The outputs' shapes must then depend on
	// nothing but the input's shape.
	ReadsDevice bool
	Parts       Parts
}

// Parts says what each detection has beside its box.
type Parts struct {
	Keypoints, Landmarks int
	HasCorners, HasMask  bool
}

// Batch holds the outputs of one run of a model.
type Batch struct {
	// Ports describes the outputs. Their values are in Arrays if they are on the host, and otherwise in Tensors.
	Ports   []modelio.Port
	Arrays  []modelio.Array
	Tensors []*interop.Tensor
	// Size is the width and height of the pictures in the input tensor.
	Size image.Point
	// Geometries says where each picture lay in the input tensor. Any further rows of the outputs are padding.
	Geometries []convert.Geometry
	// Pictures serve for masks and key points. Their geometries differ from Geometries only for a model that is told
	// where the padding is, and so gives its boxes in fractions of the picture alone.
	Pictures []Picture
}

// Picture is one picture of a batch.
type Picture struct {
	convert.Geometry
	// Size is the width and height of the whole picture, of which the model may have seen only a region.
	Size image.Point
}

// Options say which results the user wants.
type Options struct {
	// Threshold is the minimum score.
	Threshold float64
	// IoU is the overlap beyond which NMS drops the weaker of two boxes.
	IoU float64
	// Top is the maximum number of classes that a classifier reports.
	Top int
	// Classes, if not nil, holds the indices of the only classes to report.
	Classes map[int]bool
	// RowClasses may have an element for each row of the batch. One that is not nil replaces Classes for its row.
	RowClasses []map[int]bool
	// Outputs, if not nil, lists the indices of the only outputs that the head sees. It is the probe run's Chosen.
	Outputs []int
}

func (o Options) forRow(row int) Options {
	if row < len(o.RowClasses) && o.RowClasses[row] != nil {
		o.Classes = o.RowClasses[row]
	}
	return o
}

func (o Options) wants(class int) bool { return o.Classes == nil || o.Classes[class] }

// Result is what a model gave for one picture or clip. A head fills one field, which is then not nil even if it is
// empty. Every field is nil if the model gave NaN or infinity in place of a score or a box.
type Result struct {
	// Detections and Classes have the best first.
	Detections []Detection
	Classes    []Class
	Outputs    []modelio.Array
}

// Class is one of a model's classes, with its score from 0 to 1.
type Class struct {
	Index int
	Score float64
}

// Detection is an object, in the picture's pixels.
type Detection struct {
	Class
	Box Box
	// Corners are those of a rotated box, in order around it.
	Corners, Landmarks [][2]float64
	// Keypoints are x, y and a score.
	Keypoints [][3]float64
	Mask      *mask.Mask
}

// Names returns the name of every head.
func Names() (names []string) {
	for _, e := range table {
		names = append(names, e.name)
	}
	return names
}

// Detects reports whether the head of that name gives boxes.
func Detects(name string) bool {
	return slices.ContainsFunc(table, func(e entry) bool { return e.name == name && e.kind == detector })
}

// ProbePreprocessing returns the preprocessing for the probe run of a model, given a head's name or [Auto]. The
// engine needs an input size before the probe run can tell the head, so this first guess also settles the size.
func ProbePreprocessing(model *modelfile.Model, asked string) preprocess.Preprocessing {
	for _, e := range table {
		preprocessing, likely := e.create().Guess(model)
		if asked == e.name || asked == Auto && likely {
			return preprocessing
		}
	}
	return preprocess.Preprocessing{}
}

// Decoder is a head that has recognised a model.
type Decoder struct {
	Name string
	Traits
	head Head
}

// Recognise returns the first head that the probe run's outputs fit, or tries only the head that the user named. It is
// an error if that head leaves an output unexplained.
func Recognise(probe *Probe) (*Decoder, error) {
	probe = probe.withChosenOutputs()
	for _, e := range table {
		if probe.Asked != Auto && probe.Asked != e.name {
			continue
		}
		head := e.create()
		traits, err := head.Recognise(probe)
		if errors.Is(err, errMismatch) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := checkExplained(probe, e.name, traits.Explained); err != nil {
			return nil, err
		}
		return &Decoder{Name: e.name, Traits: traits, head: head}, nil
	}
	if probe.Asked != Auto {
		return nil, probe.Errorf("are not those of the head %s", probe.Asked)
	}
	return nil, probe.advise("fit no known head: give %s to get them as they are, or name the head", rawName)
}

// Decode returns a result for each of a batch's pictures. It is safe for concurrent use.
func (d *Decoder) Decode(batch Batch, options Options) ([]Result, error) {
	batch.Ports = pick(batch.Ports, options.Outputs)
	batch.Arrays = pick(batch.Arrays, options.Outputs)
	batch.Tensors = pick(batch.Tensors, options.Outputs)
	results, err := d.head.Decode(batch, options)
	if errors.Is(err, errMismatch) {
		return nil, fmt.Errorf("at %dx%d its outputs are %s, which are not those of the head %s",
			batch.Size.X, batch.Size.Y, modelio.Describe(batch.Ports), d.Name)
	}
	return results, err
}

// CanReadOnDevice reports whether outputs of these types and shapes may be given to Decode as tensors.
func (d *Decoder) CanReadOnDevice(outputs []modelio.Port) bool {
	return d.ReadsDevice && scan.CanReadOnDevice(outputs)
}
