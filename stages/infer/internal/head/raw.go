package head

import (
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

const rawName = "raw"

// raw gives a model's outputs as they are. It fits any model, so it is used only when the user names it.
type raw struct {
	// isBatched says which outputs have a row for each picture. Every picture gets the whole of any other output.
	isBatched []bool
}

func (*raw) Guess(*modelfile.Model) (preprocess.Preprocessing, bool) {
	return preprocess.Preprocessing{}, false
}

func (h *raw) Recognise(probe *Probe) (Traits, error) {
	if probe.Asked != rawName {
		return Traits{}, errMismatch
	}
	var traits Traits
	for index, output := range probe.Outputs {
		h.isBatched = append(h.isBatched, output.HasRows(probe.Rows))
		traits.Explained = append(traits.Explained, index)
	}
	return traits, nil
}

func (h *raw) Decode(batch Batch, _ Options) ([]Result, error) {
	results := make([]Result, len(batch.Geometries))
	for row := range results {
		for index, output := range batch.Arrays {
			if h.isBatched[index] {
				output = output.Row(row)
			}
			results[row].Outputs = append(results[row].Outputs, output)
		}
	}
	return results, nil
}
