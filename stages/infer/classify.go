package infer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/vidinfer/vidinfer/interop"
)

var scoreNames = regexp.MustCompile(`(?i)logit|prob|softmax|score|class|pred`)

// classifier reads one number for each class. An embedding has the same shape, so Auto wants some further sign.
func (t trial) classifier(head Head) (reading, error) {
	const imageNetClasses = 1000
	first := t.outputs[0].row(0)
	values := first.floats()
	if len(values) == 0 || len(values) > 1 && slices.Max(first.Shape) != len(values) {
		return reading{}, errOther
	}
	var sum float64
	for _, v := range values {
		sum += float64(v)
	}
	r := reading{head: Classify, usual: imageNetRecipe, classes: len(values), activation: softmax}
	if t.metadata["task"] == "classify" {
		r.usual = yoloClassifyRecipe
	}
	// Two logits may sum to 1 by chance, but hardly so exactly.
	tolerance := map[bool]float64{true: 1e-4, false: 0.02}[first.DType == interop.F32 && len(values) < 10]
	switch {
	case slices.Contains([]string{"softmax", "sigmoid"}, strings.ToLower(t.lastOp)), len(values) > 1 && fractions(values) && math.Abs(sum-1) < tolerance:
		r.activation = plain
	case t.hub.ProblemType == "multi_label_classification" || len(values) == 1:
		r.activation = sigmoid
	}
	sure := r.activation == plain || scoreNames.MatchString(first.Name) ||
		slices.Contains([]int{imageNetClasses, imageNetClasses + 1, len(t.Labels)}, len(values))
	if head == Auto && !sure && t.config.Labels == nil {
		return r, t.complain("may be classes or an embedding: give %s classify or raw", t.config.flag("head"))
	}
	return r, nil
}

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
		return nil, errors.New("its scores are not numbers: check the preprocessing, or give --precision f32")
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
