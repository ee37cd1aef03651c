package motion

import (
	"fmt"

	"github.com/vidinfer/vidinfer/interop"
)

// Skip is a prediction to score.
type Skip struct {
	Forward, Backward Vector
	// ForwardReference and BackwardReference index the request's references. One of them may be [NoReference].
	// Using both needs Config.Weight.
	ForwardReference, BackwardReference uint8
}

// Check scores given vectors without searching, by the config's Block (16 or 8), Metric and Weight. skips holds the
// same number for each block, in raster order. The result is uint16 [row, column, skip]: distortion alone.
func (e *Estimator) Check(config Config, request Request, skips []Skip) (*interop.Tensor, error) {
	b, err := newBatch(config, []Request{request}, false)
	if err != nil {
		return nil, err
	}
	across, down := b.cells()
	if b.grid < 8 || len(skips) == 0 || len(skips)%(across*down) != 0 {
		return nil, fmt.Errorf("%d skips: want blocks of 16 or 8, and the same number for each of %d", len(skips), across*down)
	}
	b.predictors, b.finest = int32(len(skips)/(across*down)), 1
	for i, s := range skips {
		place := func(index uint8, first, end int32) int16 {
			if index == NoReference {
				return -1
			}
			if first+int32(index) >= end {
				err = fmt.Errorf("skip %d names a reference that the request lacks", i)
			}
			return int16(first) + int16(index)
		}
		forward, backward := place(s.ForwardReference, 0, b.forward), place(s.BackwardReference, b.forward, b.references)
		if max(forward, backward) < 0 || min(forward, backward) >= 0 && b.weight == 0 {
			err = fmt.Errorf("skip %d needs one reference, or two and a weight", i)
		}
		b.given = append(b.given, s.Forward.X, s.Forward.Y, s.Backward.X, s.Backward.Y, forward, backward)
	}
	if err != nil {
		return nil, err
	}
	out, err := e.run(b, []output{{interop.U16, []int{down, across, int(b.predictors)}}}, (*launcher).check, (*twin).check)
	if err != nil {
		return nil, err
	}
	return out[0], nil
}
