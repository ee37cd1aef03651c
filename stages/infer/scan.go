package infer

import (
	"math"

	"github.com/vidinfer/vidinfer/interop"
)

// activation turns a row of numbers into a class and its score, as in kernels/scan.cl.
type activation int32

const (
	plain activation = iota
	sigmoid
	// A detector's softmax has one more number than classes, for "no object".
	softmax
	// labelled is a score and then a class.
	labelled
)

const maxExtras = 10

// view finds a number in an output, by picture, anchor and column. It, scan and candidate match the structs in
// kernels/scan.cl, byte for byte.
type view struct {
	output, half                int32
	offset, row, anchor, column int32
}

// tableView is that of an output of shape [picture, anchor, column].
func tableView(outputs []Port, index int) view {
	shape := outputs[index].Shape
	v := view{output: int32(index), row: int32(shape[1] * shape[2]), anchor: int32(shape[2]), column: 1}
	if outputs[index].DType == interop.F16 {
		v.half = 1
	}
	return v
}

func (v view) from(column int32) view {
	v.offset += column * v.column
	return v
}

// scan is some anchors of a detector's outputs. An anchor's score is its best class's, times its objectness if any.
type scan struct {
	box, object, scores, extra          view
	hasObject, anchors, classes, extras int32
	activation                          activation
}

// layer is a scan, with the way to turn its candidates' boxes into corners in the tensor.
type layer struct {
	scan
	decode func(*candidate)
}

// candidate is an anchor that scored enough, or whose score is NaN, with its numbers as the model gave them.
type candidate struct {
	row, layer, anchor, class int32
	score                     float32
	box                       [4]float32
	extra                     [maxExtras]float32
}

// scanOnHost is the twin of the kernel.
func scanOnHost(layers []layer, outputs []Array, rows int, least float32) (found []candidate) {
	values := map[int32][]float32{}
	for index, l := range layers {
		for _, v := range []view{l.box, l.object, l.scores, l.extra} {
			if values[v.output] == nil {
				values[v.output] = outputs[v.output].floats()
			}
		}
		boxes, objects, scores, extras := values[l.box.output], values[l.object.output], values[l.scores.output], values[l.extra.output]
		for row := range int32(rows) {
			for anchor := range l.anchors {
				at := func(v view) int { return int(row)*int(v.row) + int(v.offset+anchor*v.anchor) }
				c := candidate{row: row, layer: int32(index), anchor: anchor, score: 1}
				if l.hasObject != 0 {
					if c.score = objects[at(l.object)]; c.score < least {
						continue
					}
				}
				class, score := l.best(scores[at(l.scores):])
				if c.class, c.score = class, c.score*score; c.score < least {
					continue
				}
				for i := range c.box {
					c.box[i] = boxes[at(l.box)+i*int(l.box.column)]
				}
				for i := range int(l.extras) {
					c.extra[i] = extras[at(l.extra)+i*int(l.extra.column)]
				}
				found = append(found, c)
			}
		}
	}
	return found
}

func (s *scan) best(scores []float32) (class int32, score float32) {
	step := s.scores.column
	if score = scores[0]; s.activation == labelled {
		return int32(scores[step]), score
	}
	for c := int32(1); c < s.classes; c++ {
		// The comparison is also true of NaN, which then stays the score.
		if v := scores[c*step]; !(v <= score) && score == score { //nolint:gocritic,staticcheck // it tests for NaN
			class, score = c, v
		}
	}
	switch s.activation {
	case sigmoid:
		score = float32(1 / (1 + math.Exp(-float64(score))))
	case softmax:
		var sum float64
		for c := range s.classes + 1 {
			sum += math.Exp(float64(scores[c*step] - score))
		}
		score = float32(1 / sum)
	case plain, labelled:
	}
	return class, score
}

// scanInPlace reads outputs that lie in the host's memory. That is less work than waking a CPU runtime's threads.
func scanInPlace(layers []layer, outputs []*interop.Tensor, rows int, least float32) (_ []candidate, err error) {
	arrays := make([]Array, len(outputs))
	for i, output := range outputs {
		arrays[i].DType = output.DType()
		if arrays[i].Data, err = output.Map(interop.Read); err != nil { // until its release
			return nil, err
		}
	}
	return scanOnHost(layers, arrays, rows, least), nil
}
