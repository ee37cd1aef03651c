package head

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

const classifyName = "classify"

// ultralyticsClassifyPreprocessing follows Ultralytics' inference code. Other classifiers usually take ImageNet's.
var ultralyticsClassifyPreprocessing = preprocess.Preprocessing{
	Spec: convert.Spec{Width: 224, Height: 224, Fit: convert.Crop},
}

var (
	floatTypes       = []interop.DType{interop.F32, interop.F16, interop.BF16, interop.F64}
	scoreNames       = regexp.MustCompile(`(?i)logit|prob|softmax|score|class`)
	embeddingNames   = regexp.MustCompile(`(?i)embed|feat|pool`)
	probabilityNames = regexp.MustCompile(`(?i)prob|softmax|sigmoid`)
)

// classifier reads an output that has one number for each class.
type classifier struct {
	// output is the index among the model's outputs.
	output     int
	classes    int
	activation scan.Activation
}

func (*classifier) Guess(model *modelfile.Model) (preprocess.Preprocessing, bool) {
	return preprocess.ImageNet(), len(model.Outputs[0].Shape) > 0
}

// Recognise takes the output that shows the most evidence of holding scores. An embedding has the same shape as
// scores, so some evidence is needed unless the user has named this head or given labels.
func (h *classifier) Recognise(probe *Probe) (Traits, error) {
	maxEvidence := -1
	for index, output := range probe.Outputs {
		if !slices.Contains(floatTypes, output.DType) || !output.HasRows(probe.Rows) || !isVector(output.Shape[1:]) {
			continue
		}
		row := output.Row(0)
		candidate := classifier{
			output: index, classes: modelio.Elements(row.Shape), activation: guessActivation(probe.Model, row),
		}
		if evidence := candidate.evidence(probe); evidence > maxEvidence {
			*h = candidate
			maxEvidence = evidence
		}
	}
	if maxEvidence < 0 {
		return Traits{}, errMismatch
	}
	if maxEvidence == 0 && probe.Asked == Auto && probe.Labels == nil {
		return Traits{}, probe.advise("may be classes or an embedding: give %s or raw", classifyName)
	}
	traits := Traits{Preprocessing: preprocess.ImageNet(), Classes: h.classes}
	if probe.Model.Metadata["task"] == "classify" {
		traits.Preprocessing = ultralyticsClassifyPreprocessing
	}
	for index := range probe.Outputs {
		if h.explains(probe, index) {
			traits.Explained = append(traits.Explained, index)
		}
	}
	return traits, nil
}

// explains reports whether an output holds the scores, the same scores in another form, or an embedding.
func (h *classifier) explains(probe *Probe, index int) bool {
	const minEmbeddingLength = 128
	output := probe.Outputs[index]
	if index == h.output || embeddingNames.MatchString(output.Name) {
		return true
	}
	if !output.HasRows(probe.Rows) || !isVector(output.Shape[1:]) {
		return false
	}
	values, scores := output.Row(0).Floats(), probe.Outputs[h.output].Row(0).Floats()
	switch {
	case !slices.Contains(floatTypes, output.DType):
		best := int(values[0]) // the index of the best class, or of the best few
		return best >= 0 && best < len(scores) && scores[best] == slices.Max(scores)
	case len(values) == len(scores):
		return areSameScores(values, scores) || areSameScores(scores, values)
	}
	other := classifier{output: index, classes: len(values), activation: guessActivation(probe.Model, output.Row(0))}
	return len(values) >= minEmbeddingLength && other.evidence(probe) == 0
}

// areSameScores reports whether some activation turns the logits into the probabilities.
func areSameScores(logits, probabilities []float32) bool {
	const tolerance = 0.01
	return slices.ContainsFunc([]scan.Activation{scan.Plain, scan.Sigmoid, scan.Softmax}, func(a scan.Activation) bool {
		scores, _ := (&classifier{activation: a}).scores(logits)
		return slices.EqualFunc(scores, probabilities, func(score float64, probability float32) bool {
			return math.Abs(score-float64(probability)) < tolerance
		})
	})
}

// isVector reports whether a shape has elements, and has at most one axis that is longer than 1.
func isVector(shape []int) bool {
	count := modelio.Elements(shape)
	return count == 1 || count > 1 && slices.Max(shape) == count
}

// guessActivation works out what turns one picture's numbers into scores.
func guessActivation(model *modelfile.Model, row modelio.Array) scan.Activation {
	values := row.Floats()
	var sum float64
	for _, v := range values {
		sum += float64(v)
	}
	tolerance := 0.02
	if row.DType == interop.F32 && len(values) < 10 {
		tolerance = 1e-4 // a few logits may come near a sum of 1 by chance, but hardly this near
	}
	sumsToOne := len(values) > 1 && math.Abs(sum-1) < tolerance
	lastOp := strings.ToLower(model.LastOps[row.Name])
	isActivated := lastOp == "softmax" || lastOp == "sigmoid" || probabilityNames.MatchString(row.Name)
	switch {
	case areFractions(values) && (isActivated || sumsToOne):
		return scan.Plain
	case model.ProblemType == "multi_label_classification" || len(values) == 1:
		return scan.Sigmoid
	}
	return scan.Softmax
}

// evidence weighs the signs that the classifier's output holds scores.
func (h *classifier) evidence(probe *Probe) (weight int) {
	const imageNetClasses = 1000
	if h.classes == len(probe.Model.Labels) || h.classes == len(probe.Labels) {
		weight += 2
	}
	if h.activation == scan.Plain {
		weight++
	}
	if scoreNames.MatchString(probe.Outputs[h.output].Name) {
		weight++
	}
	if h.classes == imageNetClasses || h.classes == imageNetClasses+1 { // some models add a background class
		weight++
	}
	return weight
}

func (h *classifier) Decode(batch Batch, options Options) ([]Result, error) {
	results := make([]Result, len(batch.Geometries))
	for row := range results {
		output := batch.Arrays[h.output].Row(row)
		values := output.Floats()
		if len(values) != h.classes {
			return nil, fmt.Errorf("the output %s no longer has %d classes", output.Port(), h.classes)
		}
		if scores, areFinite := h.scores(values); areFinite {
			results[row].Classes = topClasses(scores, options.forRow(row))
		}
	}
	return results, nil
}

// scores applies the activation to one picture's numbers.
func (h *classifier) scores(values []float32) (scores []float64, areFinite bool) {
	largest := float64(slices.Max(values))
	scores = make([]float64, len(values))
	var sum float64
	for i, v := range values {
		score := float64(v)
		switch h.activation {
		case scan.Sigmoid:
			score = 1 / (1 + math.Exp(-score))
		case scan.Softmax:
			score = math.Exp(score - largest)
		}
		scores[i] = score
		sum += score
	}
	if h.activation == scan.Softmax {
		for i := range scores {
			scores[i] /= sum
		}
	}
	return scores, !math.IsNaN(sum) && !math.IsInf(sum, 0)
}

// topClasses returns the best of the wanted classes, best first. It keeps only a short sorted list, because sorting a
// thousand classes would cost more than a GPU takes to run the model.
func topClasses(scores []float64, options Options) []Class {
	top := []Class{}
	for index, score := range scores {
		isOutranked := len(top) == options.Top && score <= top[len(top)-1].Score
		if score < options.Threshold || isOutranked || !options.wants(index) {
			continue
		}
		rank := sort.Search(len(top), func(i int) bool { return top[i].Score < score })
		top = slices.Insert(top, rank, Class{Index: index, Score: score})
		top = top[:min(len(top), options.Top)]
	}
	return top
}
