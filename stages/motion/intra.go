package motion

import "github.com/vidinfer/vidinfer/interop"

// IntraBlocks is the number of blocks that [Estimator.Intra] reports for a macroblock. They are the 16×16 block, the
// four 8×8 blocks in Z order, the sixteen 4×4 blocks in Z order, and then the chroma.
const IntraBlocks = 22

// Intra finds each block's best H.264 intra prediction from the neighbouring pixels of the same picture. modes is
// uint8 and costs is uint16, both [picture, row, column, IntraBlocks]. Modes have H.264's numbers, and costs are
// distortion without penalties.
func (e *Estimator) Intra(metric Metric, pictures ...Picture) (modes, costs *interop.Tensor, err error) {
	requests := make([]Request, len(pictures))
	for i, picture := range pictures {
		requests[i].Current = picture
	}
	b, err := newBatch(Config{Metric: metric, Subpel: Integer}, requests, lumaAndChroma)
	if err != nil {
		return nil, nil, err
	}
	shape := []int{len(pictures), int(b.rows), int(b.columns), IntraBlocks}
	outputs := []output{{interop.U8, shape}, {interop.U16, shape}}
	out, err := e.run(b, operation{outputs, (*launcher).intra, (*referenceImpl).intra})
	if err != nil {
		return nil, nil, err
	}
	return out[0], out[1], nil
}
