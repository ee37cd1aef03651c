package infer

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

var (
	scoreNames       = regexp.MustCompile(`(?i)logit|prob|softmax|score|class`)
	probabilityNames = regexp.MustCompile(`(?i)prob|softmax|sigmoid`)
)

// classifier reads one number for each class, from the output that shows the most signs of having those. An
// embedding has the same shape, so Auto wants at least one sign.
func (t trial) classifier(head Head) (best reading, err error) {
	mostSigns := -1
	for index, output := range t.outputs {
		isFloat := slices.Contains([]interop.DType{interop.F32, interop.F16, interop.BF16, interop.F64}, output.DType)
		if !isFloat || !hasRows(output, t.rows) {
			continue
		}
		if count := elements(output.Shape[1:]); count == 1 || count > 1 && slices.Max(output.Shape[1:]) == count {
			if r, signs := t.classesIn(index); signs > mostSigns {
				best, mostSigns = r, signs
			}
		}
	}
	switch {
	case mostSigns < 0:
		return best, errOther
	case mostSigns == 0 && head == Auto && t.config.Labels == nil:
		return best, t.complain("may be classes or an embedding: give %s classify or raw", t.config.flag("head"))
	}
	return best, nil
}

func (t trial) classesIn(index int) (r reading, signs int) {
	const imageNetClasses = 1000
	output := t.outputs[index].row(0)
	values, sum := output.floats(), 0.0
	for _, v := range values {
		sum += float64(v)
	}
	r = reading{head: Classify, usual: imageNetRecipe, classes: len(values), output: index, activation: softmax}
	if t.metadata["task"] == "classify" {
		r.usual = yoloClassifyRecipe
	}
	// Two logits may sum to 1 by chance, but hardly so exactly.
	tolerance := map[bool]float64{true: 1e-4, false: 0.02}[output.DType == interop.F32 && len(values) < 10]
	squashed := slices.Contains([]string{"softmax", "sigmoid"}, strings.ToLower(t.lastOps[index])) || probabilityNames.MatchString(output.Name)
	switch {
	case fractions(values) && (squashed || len(values) > 1 && math.Abs(sum-1) < tolerance):
		r.activation = plain
	case t.hub.ProblemType == "multi_label_classification" || len(values) == 1:
		r.activation = sigmoid
	}
	labelled := len(values) == len(t.Labels) || len(values) == len(t.config.Labels)
	for _, sign := range []bool{
		labelled, labelled, r.activation == plain, scoreNames.MatchString(output.Name), len(values) == imageNetClasses || len(values) == imageNetClasses+1,
	} {
		if sign {
			signs++
		}
	}
	return r, signs
}

// classify returns nil if the scores are not numbers.
func (r *Runner) classify(output Array) ([]Class, error) {
	scores := make([]float64, 0, r.reading.classes)
	for _, v := range output.floats() {
		scores = append(scores, float64(v))
	}
	if len(scores) != r.reading.classes {
		return nil, fmt.Errorf("the output %s no longer has %d classes", output.port(), r.reading.classes)
	}
	best, sum := slices.Max(scores), 0.0
	for i, v := range scores {
		switch r.reading.activation {
		case sigmoid:
			scores[i] = 1 / (1 + math.Exp(-v))
		case softmax:
			scores[i] = math.Exp(v - best)
		}
		sum += scores[i]
	}
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		return nil, nil
	}
	if r.reading.activation != softmax {
		sum = 1
	}
	// Only the best few are wanted, and naming a thousand would cost more than a GPU takes to run the model.
	top, found := cmp.Or(r.config.Top, defaultTop), []Class{}
	for i, score := range scores {
		if score /= sum; score < r.threshold || len(found) == top && score <= found[top-1].Score {
			continue
		}
		if class, wanted := r.classes.class(i, score); wanted {
			at := sort.Search(len(found), func(k int) bool { return found[k].Score < score })
			found = slices.Insert(found, at, class)[:min(len(found)+1, top)]
		}
	}
	return found, nil
}
