package inference

import (
	"errors"
	"slices"

	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// Models are a task's models, loaded.
type Models struct {
	// Second, if not nil, runs on each of First's boxes.
	First, Second *infer.Runner
	// Threshold is the lowest score that is reported. First may give weaker detections, for a tracker.
	Threshold float64
	// Grid, if not nil, cuts each frame into tiles for First.
	Grid *tile.Grid
}

// infer fills in the results of the steps that are due.
func (m *Models) infer(batch steps) error {
	due := dueSteps(batch)
	if err := m.inferFirst(due); err != nil {
		return err
	}
	return m.inferBoxes(due)
}

// inferFirst runs the first model.
func (m *Models) inferFirst(due []*step) error {
	if m.Grid != nil {
		return m.inferTiles(due)
	}
	var frames []*interop.Frame
	for _, s := range due {
		frames = append(frames, s.frames...)
	}
	results, err := m.First.Infer(frames...)
	for i, result := range results {
		due[i].Result = result
		m.setWeakAside(&due[i].Inference)
	}
	return blameSteps(err, due)
}

func (m *Models) setWeakAside(inference *infer.Inference) {
	all := inference.Detections
	if firstWeak := slices.IndexFunc(all, func(d infer.Detection) bool { return d.Score < m.Threshold }); firstWeak >= 0 {
		inference.Detections, inference.Weak = all[:firstWeak:firstWeak], all[firstWeak:]
	}
}

// inferBoxes runs the second model, if there is one, on every detection.
func (m *Models) inferBoxes(due []*step) error {
	if m.Second == nil {
		return nil
	}
	var (
		crops      pipeline.Items[*interop.Frame]
		detections []*infer.Detection
		owners     []*step
	)
	for _, s := range due {
		for i, d := range s.Detections {
			crops = append(crops, s.Frame.View(d.Box.Rectangle()))
			detections = append(detections, &s.Detections[i])
			owners = append(owners, s)
		}
	}
	defer crops.Release()
	results, err := m.Second.Infer(crops...)
	for i := range results {
		detections[i].Then = &results[i]
	}
	return blameSteps(err, owners)
}

// blameSteps makes a model's NaN the failure of the steps that gave it, and returns any other error. owners has the
// step of each of the model's results.
func blameSteps(err error, owners []*step) error {
	nan, isNaN := errors.AsType[*infer.NaNError](err)
	if !isNaN {
		return err
	}
	for i, result := range nan.Results {
		own := *nan
		own.Results, own.Frames = []int{0}, nan.Frames[i:i+1]
		owners[result].failure = &own
	}
	return nil
}
