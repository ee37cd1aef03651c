package head

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/option"
)

// innerStateNames matches the outputs in which the transformers library shows the steps on the way to a model's result.
var innerStateNames = regexp.MustCompile(
	`hidden_state|attentions|reference_points|^(intermediate|enc_topk|enc_outputs|auxiliary)_|^pooler_output$`)

// checkExplained returns an error if a model has an output that its head would pass over, since a part of the model's
// answer would then be lost in silence.
func checkExplained(probe *Probe, head string, explained []int) error {
	var known []string
	var unknown []modelio.Port
	for index, output := range probe.Outputs {
		switch {
		case slices.Contains(explained, index):
			known = append(known, output.Name)
		case !innerStateNames.MatchString(output.Name):
			unknown = append(unknown, output.Port())
		}
	}
	if unknown == nil {
		return nil
	}
	outputs := option.Outputs
	if probe.Option != option.Head {
		outputs = outputs.OfSecondModel()
	}
	return &option.Error{Option: probe.Option, Err: probe.Errorf(
		"fit the head %s except for %s: give %s to get every output as it is, or %s and %s to do without",
		head, modelio.Describe(unknown), probe.Option.With(rawName),
		probe.Option.With(head), outputs.With(strings.Join(known, ",")))}
}

// withChosenOutputs returns the probe run as the head is to see it.
func (p *Probe) withChosenOutputs() *Probe {
	narrowed := *p
	narrowed.Outputs = pick(p.Outputs, p.Chosen)
	for index, output := range p.Outputs {
		if p.Chosen != nil && !slices.Contains(p.Chosen, index) {
			narrowed.leftOut = append(narrowed.leftOut, output)
		}
	}
	return &narrowed
}

// pick returns the items that have the indices, or all the items if indices is nil.
func pick[T any](items []T, indices []int) []T {
	if items == nil || indices == nil {
		return items
	}
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = items[index]
	}
	return picked
}
