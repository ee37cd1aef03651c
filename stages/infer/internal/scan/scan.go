// Package scan picks out the anchors of a detector's outputs that score enough, and then the key points or masks of
// the anchors that are kept. A detector has thousands of anchors and finds few objects, so doing that on the device
// spares the copy of whole outputs to the host.
//
// [View], [Layer], [Candidate], [Source] and [Window] match the structs in kernels/scan.cl, byte for byte.
package scan

import (
	"math"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
)

// Activation turns a model's numbers for each class into scores.
type Activation int32

// The activations, in the order of the kernel's enum.
const (
	// Plain is for numbers that are scores already.
	Plain Activation = iota
	Sigmoid
	// Softmax, in a scan, reads one more number than there are classes. The last number stands for "no object".
	Softmax
	// Labelled is for a model that has chosen the class itself, and gives a score and then the class's index.
	Labelled
)

// MaxExtras is the maximum count of numbers, such as landmarks, that a candidate carries beside its box.
const MaxExtras = 10

// View addresses the numbers of one output by picture, anchor and column. Its offset and strides count elements.
type View struct {
	// output is the index among the model's outputs, and isHalf is 1 for f16 and 0 for f32.
	output, isHalf                        int32
	offset                                int32
	rowStride, anchorStride, columnStride int32
}

// Table returns the view of an output whose shape is [picture, anchor, column]. Any further axes count as columns.
func Table(outputs []modelio.Port, index int) View {
	anchors, columns := outputs[index].Shape[1], modelio.Elements(outputs[index].Shape[2:])
	v := View{output: int32(index), rowStride: int32(anchors * columns), anchorStride: int32(columns), columnStride: 1}
	if outputs[index].DType == interop.F16 {
		v.isHalf = 1
	}
	return v
}

// Transposed swaps anchors and columns, for an output whose shape is [picture, column, anchor].
func (v View) Transposed() View {
	v.anchorStride, v.columnStride = v.columnStride, v.anchorStride
	return v
}

// FromColumn returns the view without the columns before the given column.
func (v View) FromColumn(column int) View {
	v.offset += int32(column) * v.columnStride
	return v
}

// FromAnchor returns the view without the anchors before the given anchor.
func (v View) FromAnchor(anchor int) View {
	v.offset += int32(anchor) * v.anchorStride
	return v
}

// index returns the position of an anchor's first column in the output.
func (v *View) index(row, anchor int32) int {
	return int(row)*int(v.rowStride) + int(v.offset+anchor*v.anchorStride)
}

// Layer is a range of anchors that are read alike, such as one level of a feature pyramid. An anchor's score is the
// score of its best class, times its objectness if the layer has objectness.
type Layer struct {
	Box, Objectness, Scores, Extra View
	// HasObjectness is 1 or 0.
	HasObjectness int32
	// Anchors, Classes and Extras are counts.
	Anchors, Classes, Extras int32
	Activation               Activation
	// EveryClass is 1 if each class that scores enough makes a candidate of its own, and otherwise 0. It needs the
	// activation Plain or Sigmoid.
	EveryClass int32
}

// Candidate is an anchor that scored enough, or whose score is NaN.
type Candidate struct {
	// Row is the picture's place in the batch, and Layer is the index among the layers that were scanned.
	Row, Layer, Anchor, Class int32
	Score                     float32
	// Box and Extra hold the numbers as the model gave them.
	Box   [4]float32
	Extra [MaxExtras]float32
}

// scanOnHost is the reference implementation of the kernel scan.
func (o *Outputs) scanOnHost(layers []Layer, rows int, minScore float32) (found []Candidate) {
	for index := range layers {
		l := &layers[index]
		boxes, objectness, scores, extras := o.values(l.Box), o.values(l.Objectness), o.values(l.Scores), o.values(l.Extra)
		for row := range int32(rows) {
			for anchor := range l.Anchors {
				object := float32(1)
				if l.HasObjectness != 0 {
					object = objectness[l.Objectness.index(row, anchor)]
					if object < minScore {
						continue
					}
				}
				class, score := l.bestClass(scores[l.Scores.index(row, anchor):])
				score *= object
				if score < minScore {
					continue
				}
				c := Candidate{Row: row, Layer: int32(index), Anchor: anchor, Class: class, Score: score}
				l.Box.read(c.Box[:], boxes, row, anchor)
				l.Extra.read(c.Extra[:l.Extras], extras, row, anchor)
				if l.EveryClass == 0 || math.IsNaN(float64(score)) {
					found = append(found, c)
				} else {
					found = l.appendClasses(found, c, scores[l.Scores.index(row, anchor):], object, minScore)
				}
			}
		}
	}
	return found
}

// appendClasses adds a copy of a candidate for each class that scores enough.
func (l *Layer) appendClasses(found []Candidate, c Candidate, scores []float32, object, minScore float32) []Candidate {
	for class := range l.Classes {
		score := scores[class*l.Scores.columnStride]
		if l.Activation == Sigmoid {
			score = sigmoid(score)
		}
		c.Class, c.Score = class, score*object
		if c.Score >= minScore {
			found = append(found, c)
		}
	}
	return found
}

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

// read fills to with the first columns of an anchor.
func (v *View) read(to, values []float32, row, anchor int32) {
	first := v.index(row, anchor)
	for column := range to {
		to[column] = values[first+column*int(v.columnStride)]
	}
}

// bestClass takes the output from an anchor's first score on. The score is NaN if any class's number is NaN.
func (l *Layer) bestClass(scores []float32) (class int32, score float32) {
	step := l.Scores.columnStride
	score = scores[0]
	if l.Activation == Labelled {
		return int32(scores[step]), score
	}
	for c := int32(1); c < l.Classes; c++ {
		// The negated comparison is also true of NaN, which then stays the score.
		value := scores[c*step]
		if !(value <= score) && score == score { //nolint:gocritic,staticcheck // it tests for NaN
			class, score = c, value
		}
	}
	switch l.Activation {
	case Sigmoid:
		score = sigmoid(score)
	case Softmax:
		var sum float64
		for c := range l.Classes + 1 {
			sum += math.Exp(float64(scores[c*step] - score))
		}
		score = float32(1 / sum)
	case Plain, Labelled:
	}
	return class, score
}
