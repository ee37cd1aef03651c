package vidinfer

import (
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gater searches each frame against the one before, and has each input's gate say which are due.
type gater struct {
	estimator *motion.Estimator
	pairer    *pairer
	maxAge    time.Duration
	gates     map[int]*track.Gate
}

func newGater(j *job, maxAge time.Duration) (*gater, error) {
	estimator, err := motion.New(j.device)
	return &gater{estimator, newPairer(j), maxAge, map[int]*track.Gate{}}, err
}

func (g *gater) steps(items []item) ([]*step, error) {
	// A frame that is selected twice is in two pairs.
	pairs, flows := g.pairer.pair(items), map[*interop.Frame][]*track.Flow{}
	err := pairs.each(func(b *MotionBatch) error {
		if err := b.estimate(g.estimator, motion.Config{}); err != nil {
			return err
		}
		found, err := track.Flows(b.Result, motion.Block16, b.Pairs[0].Current.Size())
		for i, flow := range found {
			flows[b.Pairs[i].Current] = append(flows[b.Pairs[i].Current], flow)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	pairs.Release()

	all, _ := eachFrame(items)
	for _, s := range all {
		gate := g.gates[s.Frame.Input]
		if gate == nil {
			gate = &track.Gate{MaxAge: g.maxAge}
			g.gates[s.Frame.Input] = gate
		} else if own := flows[s.Frame]; len(own) > 0 {
			s.flow, flows[s.Frame] = own[0], own[1:]
		}
		s.Inferred = gate.Due(s.Frame, s.flow)
	}
	for _, i := range items {
		if i.frame == nil {
			delete(g.gates, i.report.Input)
		}
	}
	return all, nil
}
