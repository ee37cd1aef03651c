package inference

import (
	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/track"
)

// flowStepper makes a step of every frame, with the flow from the frame before, for the gate.
type flowStepper struct {
	frameStepper
	estimator  *motion.Estimator
	pairer     *window.Pairer
	hasStarted map[int]bool
}

func newFlowStepper(device *interop.Device, grid *tile.Grid) (*flowStepper, error) {
	estimator, err := motion.New(device)
	return &flowStepper{newFrameStepper(grid), estimator, window.NewPairer(), map[int]bool{}}, err
}

// position names a frame. A frame that is selected twice has two flows at one position.
type position struct{ input, number int }

func (f *flowStepper) add(frames []*interop.Frame) (steps, error) {
	flows, err := f.search(frames)
	if err != nil {
		return nil, err
	}
	batch, _ := f.frameStepper.add(frames)
	for _, s := range batch {
		at := position{s.Frame.Input, s.Frame.Number}
		// An input's first frame has no flow, even if its repeat has.
		if f.hasStarted[at.input] && len(flows[at]) > 0 {
			s.flow = flows[at][0]
			flows[at] = flows[at][1:]
		}
		f.hasStarted[at.input] = true
		s.isGated = true
		s.Cut = s.flow != nil && s.flow.Scene.Cut
	}
	return batch, nil
}

// search queues every group of pairs before it waits for any.
func (f *flowStepper) search(frames []*interop.Frame) (map[position][]*track.Flow, error) {
	groups := pipeline.Items[window.Pairs](f.pairer.Pair(frames))
	defer groups.Release()
	var results pipeline.Items[*motion.Result]
	defer func() { results.Release() }()
	for _, pairs := range groups {
		result, err := pairs.Estimate(f.estimator, motion.Config{})
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}

	flows := map[position][]*track.Flow{}
	for i, pairs := range groups {
		found, err := track.Flows(results[i], motion.Block16, pairs[0].Current.Size())
		if err != nil {
			return nil, err
		}
		for k, flow := range found {
			at := position{pairs[k].Current.Input, pairs[k].Current.Number}
			flows[at] = append(flows[at], flow)
		}
	}
	return flows, nil
}

func (f *flowStepper) endInput(input int) steps {
	f.pairer.EndInput(input)
	delete(f.hasStarted, input)
	return f.frameStepper.endInput(input)
}

func (f *flowStepper) close() { f.pairer.Close() }
