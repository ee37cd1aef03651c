package head

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
)

const rfDETRKey = modelfile.RFDETRKey

// rfDETRMetadata holds the parts of RF-DETR's metadata that the head detr needs.
type rfDETRMetadata struct {
	Means []float64 `json:"means"`
	Stds  []float64 `json:"stds"`
	// Antialias says how the picture is resized.
	Antialias bool `json:"resize_antialias"`
	// NamesByID is keyed by a class's place among the logits. A model that was trained on COCO has gaps there.
	NamesByID map[int]string `json:"class_id_to_name"`
	Names     []string       `json:"class_names"`
	// TopK is the number of pairs of a query and a class that count.
	TopK int `json:"num_select"`
}

// readRFDETRMetadata returns the zero value if the model has no such entry.
func readRFDETRMetadata(model *modelfile.Model) (m rfDETRMetadata, err error) {
	text, found := model.Metadata[rfDETRKey]
	if !found {
		return m, nil
	}
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return m, fmt.Errorf("its metadata %s cannot be read: %w", rfDETRKey, err)
	}
	return m, nil
}

// labels returns the classes' names in the order of the logits, or nil if the metadata has none.
func (m rfDETRMetadata) labels(logits int) ([]string, error) {
	byID := m.NamesByID
	if len(byID) == 0 {
		byID = maps.Collect(slices.All(m.Names))
	}
	var labels []string
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if id < 0 || id >= logits {
			return nil, fmt.Errorf("its metadata %s names a class %d, and it has %d logits", rfDETRKey, id, logits)
		}
		labels = append(labels, make([]string, id-len(labels))...)
		labels = append(labels, byID[id])
	}
	return labels, nil
}
