package motion

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/interop"
)

// Skip is a prediction for [Estimator.Check] to score, such as the candidate for an encoder's skip mode.
type Skip struct {
	Forward, Backward Vector
	// ForwardReference and BackwardReference index the request's references. Either may be [NoReference], but not both.
	// A skip that uses both directions needs Config.Weight.
	ForwardReference, BackwardReference uint8
}

// Check scores given vectors without searching. It uses the config's Block (16 or 8), Metric and Weight. skips holds
// the same number of skips for each block, with the blocks in raster order. The result is uint16 [row, column, skip],
// and holds distortion without penalties.
func (e *Estimator) Check(config Config, request Request, skips []Skip) (*interop.Tensor, error) {
	b, err := newBatch(config, []Request{request}, lumaOnly)
	if err != nil {
		return nil, err
	}
	across, down := b.cells()
	blocks := across * down
	if b.grid < 8 || len(skips) == 0 || len(skips)%blocks != 0 {
		return nil, fmt.Errorf("%d skips: want blocks of 16 or 8, and the same number for each of %d", len(skips), blocks)
	}
	b.predictors = int32(len(skips) / blocks)
	b.finest = quarterPixel // whatever the config says, a given vector may need the half-pixel planes
	for i, skip := range skips {
		if err := b.addSkip(skip); err != nil {
			return nil, fmt.Errorf("skip %d %w", i, err)
		}
	}
	outputs := []output{{interop.U16, []int{down, across, int(b.predictors)}}}
	out, err := e.run(b, operation{outputs, (*launcher).check, (*referenceImpl).check})
	if err != nil {
		return nil, err
	}
	return out[0], nil
}

// skipWords is the size of a skip in batch.given: two vectors, and then each direction's index in pair.references,
// which is −1 if the direction is not used.
const skipWords = 6

func (b *batch) addSkip(s Skip) error {
	forward, backward := int32(-1), int32(-1)
	if s.ForwardReference != NoReference {
		forward = int32(s.ForwardReference)
	}
	if s.BackwardReference != NoReference {
		backward = b.forward + int32(s.BackwardReference)
	}
	usesNeither, usesBoth := forward < 0 && backward < 0, forward >= 0 && backward >= 0
	switch {
	case usesNeither || usesBoth && b.weight == 0:
		return errors.New("needs one reference, or two and a weight")
	case forward >= b.forward || backward >= b.references:
		return errors.New("names a reference that the request lacks")
	}
	b.given = append(b.given, s.Forward.X, s.Forward.Y, s.Backward.X, s.Backward.Y, int16(forward), int16(backward))
	return nil
}
