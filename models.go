package vidinfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gatedBatch is an accelerator's default batch behind the gate, which would take too long to fill a larger one.
const gatedBatch = 8

// models are a task's, loaded.
type models struct {
	Task
	device *interop.Device
	// second is nil without Task.Then.
	first, second *infer.Runner
	// threshold is the least score that is reported. For a tracker's sake the first model's may be lower.
	threshold float64
}

// loadModels leaves their closing to the job.
func loadModels(engine infer.Engine, j *job, task Task) (m *models, err error) {
	m = &models{Task: task, device: j.device, threshold: infer.DefaultThreshold}
	options := task.Config
	if options.Threshold != nil {
		m.threshold = *options.Threshold
	}
	if task.Track {
		options.Threshold = new(min(m.threshold, track.LowScore))
	}
	options.Batch = cmp.Or(options.Batch, j.Batch)
	if _, where := engine.Name(); task.Gate && where != "cpu" {
		options.Batch = cmp.Or(options.Batch, gatedBatch)
	}
	if m.first, err = infer.New(engine, j.device, task.Model, options); err != nil {
		return nil, err
	}
	j.cleanup = append(j.cleanup, m.first.Close)
	if err := m.check(m.first.Plan()); err != nil {
		return nil, fmt.Errorf("model %s: %w", task.Model.Name, err)
	}
	if task.Then == nil {
		return m, nil
	}
	task.ThenConfig.Crops = true
	if m.second, err = infer.New(engine, j.device, task.Then, task.ThenConfig); err != nil {
		return nil, err
	}
	if j.cleanup = append(j.cleanup, m.second.Close); m.second.Plan().Spec.ClipLength > 0 {
		return nil, fmt.Errorf("model %s: its input %s takes clips, and a second model is given single pictures", task.Then.Name, task.Then.Input)
	}
	return m, nil
}

func (m *models) check(plan infer.Plan) error {
	switch {
	case (m.Track || m.Then != nil) && !plan.Head.Detects():
		return fmt.Errorf("tracking and a second model need boxes, which the head %s does not give", plan.Head)
	case m.Gate && plan.Spec.ClipLength > 0:
		return errors.New("it takes clips, so it cannot be gated")
	case m.ClipStep > 0 && plan.Spec.ClipLength == 0:
		return fmt.Errorf("its input %s takes single pictures, so a clip step means nothing", m.Model.Input)
	}
	return nil
}

// infer fills in the results of the steps that are due.
func (m *models) infer(steps []*step) error {
	var frames []*interop.Frame
	steps = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.Inferred })
	for _, s := range steps {
		frames = append(frames, s.frames...)
	}
	results, err := m.first.Infer(frames...)
	for i, result := range results {
		steps[i].Result = result
	}
	if err = failSteps(err, steps); err != nil || m.second == nil {
		return err
	}
	return m.inferBoxes(steps)
}

func (m *models) inferBoxes(steps []*step) error {
	var (
		crops  pipeline.Items[*interop.Frame]
		owners []*infer.Detection
		from   []*step
	)
	defer func() { crops.Release() }()
	for _, s := range steps {
		for i, d := range s.Detections {
			if d.Score >= m.threshold {
				crops, owners = append(crops, s.Frame.View(d.Box.Rectangle())), append(owners, &s.Detections[i])
				from = append(from, s)
			}
		}
	}
	results, err := m.second.Infer(crops...)
	for i := range results {
		owners[i].Then = &results[i]
	}
	return failSteps(err, from)
}

// failSteps makes NaN the failure of the steps that it came from, and returns any other error. There is a step for each result.
func failSteps(err error, steps []*step) error {
	nan, isNaN := errors.AsType[*infer.NaNError](err)
	if !isNaN {
		return err
	}
	for i, result := range nan.Results {
		steps[result].failure = &infer.NaNError{Model: nan.Model, Results: []int{0}, Frames: nan.Frames[i : i+1]}
	}
	return nil
}
