package inference

import (
	"time"

	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gateStepper searches each frame against the frame before, and has the input's gate say whether it is due.
type gateStepper struct {
	frameStepper
	estimator *motion.Estimator
	pairer    *window.Pairer
	maxAge    time.Duration
	gates     map[int]*track.Gate
}

func newGateStepper(device *interop.Device, maxAge time.Duration, grid *tile.Grid) (*gateStepper, error) {
	estimator, err := motion.New(device)
	return &gateStepper{newFrameStepper(grid), estimator, window.NewPairer(), maxAge, map[int]*track.Gate{}}, err
}

// position names a frame. A frame that is selected twice has two flows at one position.
type position struct{ input, number int }

func (g *gateStepper) add(frames []*interop.Frame) (steps, error) {
	flows, err := g.search(frames)
	if err != nil {
		return nil, err
	}
	batch, _ := g.frameStepper.add(frames)
	for _, s := range batch {
		at := position{s.Frame.Input, s.Frame.Number}
		gate := g.gates[at.input]
		if gate == nil { // an input's first frame has no flow, even if its repeat has
			gate = &track.Gate{MaxAge: g.maxAge}
			g.gates[at.input] = gate
		} else if len(flows[at]) > 0 {
			s.flow = flows[at][0]
			flows[at] = flows[at][1:]
		}
		s.isGated = true
		if s.tiling != nil && len(s.tiling.tiles) > 0 {
			s.tiling.due = gate.DueTiles(s.Frame, s.flow, s.tiling.tiles)
			s.Inferred = s.tiling.due != nil
		} else {
			s.Inferred = gate.Due(s.Frame, s.flow)
		}
		s.Cut = s.flow != nil && s.flow.Scene.Cut
	}
	return batch, nil
}

// search queues every group of pairs before it waits for any.
func (g *gateStepper) search(frames []*interop.Frame) (map[position][]*track.Flow, error) {
	groups := pipeline.Items[window.Pairs](g.pairer.Pair(frames))
	defer groups.Release()
	var results pipeline.Items[*motion.Result]
	defer func() { results.Release() }()
	for _, pairs := range groups {
		result, err := pairs.Estimate(g.estimator, motion.Config{})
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

func (g *gateStepper) endInput(input int) steps {
	g.pairer.EndInput(input)
	delete(g.gates, input)
	return g.frameStepper.endInput(input)
}

func (g *gateStepper) close() { g.pairer.Close() }
