package infer

import (
	"errors"
	"fmt"
	"image"
	"slices"
)

// reading is how a model's outputs are read.
type reading struct {
	head  Head
	usual recipe
	// classes is 0 where the outputs do not tell. With background, the model has one more that is never reported.
	classes    int
	background bool
	// layers says where a detector's outputs for pictures of some size hold what.
	layers func(outputs []Port, size image.Point) ([]layer, error)
	// suppress is set where a detector finds each object many times.
	suppress bool
	// activation makes a classifier's output of that index into scores.
	output     int
	activation activation
}

// trial is what a model gave for made-up pictures. Unlike the file, it has every shape, and values to tell look-alikes apart.
type trial struct {
	*Model
	config Config
	size   image.Point
	rows   int
	// outputs are named.
	outputs []Array
}

func portsOf(arrays []Array) []Port {
	ports := make([]Port, len(arrays))
	for i, array := range arrays {
		ports[i] = array.port()
	}
	return ports
}

// errOther says that outputs are not those of the head that was tried.
var errOther = errors.New("another head's")

// usualRecipe is the best guess before the trial, which needs a size.
func (m *Model) usualRecipe(head Head) recipe {
	_, _, isDETR := findDETR(m.Outputs)
	switch rank := len(m.Outputs[0].Shape); {
	case head == Raw:
		return recipe{}
	case head == YuNet || head == Auto && isYuNet(m.Outputs):
		return yunetRecipe
	case (head == DETR || head == Auto) && isDETR:
		return detrRecipe
	case head.Detects() || head == Auto && rank == 3:
		return yoloRecipe
	case head == Classify || rank > 0:
		return imageNetRecipe
	}
	return recipe{}
}

func (t trial) recognise() (reading, error) {
	head := t.config.head()
	if head == Raw {
		return reading{head: Raw}, nil
	}
	for _, try := range []struct {
		heads []Head
		read  func(Head) (reading, error)
	}{
		{[]Head{YuNet}, t.yunet}, {[]Head{DETR}, t.detr}, {[]Head{YOLOX, YOLOv5, YOLOv8}, t.yolo}, {[]Head{Classify}, t.classifier},
	} {
		if head != Auto && !slices.Contains(try.heads, head) || try.heads[0] != Classify && !hasRows(t.outputs[0], t.rows) {
			continue
		}
		r, err := try.read(head)
		if err == nil && r.layers != nil {
			_, err = r.layers(portsOf(t.outputs), t.size)
		}
		if !errors.Is(err, errOther) {
			return r, err
		}
	}
	if head != Auto {
		return reading{}, t.complain("are not those of the head %s", head)
	}
	return reading{}, t.complain("fit no known head: give %s raw to get them as they are, or name the head", t.config.flag("head"))
}

func (t trial) complain(format string, args ...any) error {
	return fmt.Errorf("for the input %s its outputs are %s, which %s", t.Input, describe(portsOf(t.outputs)), fmt.Sprintf(format, args...))
}

// column returns one column of the first picture's part of a [picture, anchor, column] output.
func (t trial) column(output, column int) (values []float32) {
	array := t.outputs[output]
	for row := range slices.Chunk(array.row(0).floats(), array.Shape[2]) {
		values = append(values, row[column])
	}
	return values
}

// fractions reports whether all values lie from 0 to 1, give or take rounding.
func fractions(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return !(v > -0.01 && v < 1.01) })
}

// isTable reports whether a port is [picture, anchor, column]. After suppression there may be no anchor.
func isTable(p Port) bool { return len(p.Shape) == 3 && p.Shape[2] != 0 }
