package head

import (
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/option"
)

// Probe is a probe run: what a model gave for pictures of noise. Unlike the model's files, a probe run has the length
// of every axis, and has values that tell apart the heads whose outputs have the same shapes.
type Probe struct {
	Model *modelfile.Model
	// Size is the width and height of the pictures in the input tensor, and Rows is the length of its batch axis.
	Size image.Point
	Rows int
	// Outputs have their names.
	Outputs []modelio.Array

	// Asked is the name of the head that the user chose, or [Auto].
	Asked string
	// Chosen, if not nil, lists the indices of the only outputs that the head is to see.
	Chosen []int
	// leftOut has the outputs that are not chosen, once Outputs has been narrowed.
	leftOut []modelio.Array
	// Labels are the class names that the user gave, or nil.
	Labels []string
	// Option is the option that chooses this model's head, for messages that advise it.
	Option option.Name
}

// Errorf returns an error that describes the outputs. The format completes the words "its outputs are …, which".
func (p *Probe) Errorf(format string, args ...any) error {
	return fmt.Errorf("for the input %s its outputs are %s, which %s",
		p.Model.Input, modelio.Describe(p.ports()), fmt.Sprintf(format, args...))
}

// advise is Errorf for an error that naming a head would mend. The format's one verb gets the option with its value.
func (p *Probe) advise(format, value string) error {
	return &option.Error{Option: p.Option, Err: p.Errorf(format, p.Option.With(value))}
}

func (p *Probe) ports() []modelio.Port { return modelio.PortsOf(p.Outputs) }

// isBatchOfTables reports whether an output has a table for each picture.
func (p *Probe) isBatchOfTables(output int) bool {
	return isTable(p.Outputs[output].Port()) && p.Outputs[output].HasRows(p.Rows)
}

// isTable reports whether a port's shape can be [picture, anchor, column]. A model with NMS inside may give no anchor.
func isTable(port modelio.Port) bool { return len(port.Shape) == 3 && port.Shape[2] != 0 }

// matrix holds the first picture's part of a three-axis output, with a row for each anchor.
type matrix struct {
	values           []float32
	anchors, columns int
	// anchorsLast is set if values is ordered by column and then by anchor.
	anchorsLast bool
}

// matrix reads an output as [picture, anchor, column].
func (p *Probe) matrix(output int) matrix {
	array := p.Outputs[output]
	return matrix{values: array.Row(0).Floats(), anchors: array.Shape[1], columns: array.Shape[2]}
}

// transposed reads the same output as [picture, column, anchor].
func (m matrix) transposed() matrix {
	return matrix{values: m.values, anchors: m.columns, columns: m.anchors, anchorsLast: true}
}

// column returns one column's value for each anchor.
func (m matrix) column(index int) []float32 {
	if m.anchorsLast {
		return m.values[index*m.anchors:][:m.anchors]
	}
	values := make([]float32, m.anchors)
	for anchor := range values {
		values[anchor] = m.values[anchor*m.columns+index]
	}
	return values
}

// hasScoreAndClass reports whether the two columns after the box look like a score and a class's index.
func (m matrix) hasScoreAndClass() bool {
	isNoIndex := func(v float32) bool { return v < 0 || v != float32(int(v)) }
	return areFractions(m.column(4)) && !slices.ContainsFunc(m.column(5), isNoIndex)
}

// highestClass returns the highest class among final detections. A row without a score is padding.
func highestClass(classes, scores []float32) (highest int) {
	for i, class := range classes {
		if scores[i] > 0 && class > float32(highest) {
			highest = int(class)
		}
	}
	return highest
}

// hasCorners reports whether the first four columns look like corners. A detector may turn a few boxes inside out.
func (m matrix) hasCorners() bool {
	left, top, right, bottom := m.column(0), m.column(1), m.column(2), m.column(3)
	insideOut := 0
	for i := range m.anchors {
		if right[i] < left[i] || bottom[i] < top[i] {
			insideOut++
		}
	}
	return insideOut <= m.anchors/10
}

// areFractions reports whether all values lie from 0 to 1, give or take rounding. NaN is no fraction.
func areFractions(values []float32) bool {
	for _, v := range values {
		isFraction := v > -0.01 && v < 1.01
		if !isFraction {
			return false
		}
	}
	return true
}
