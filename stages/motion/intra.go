package motion

import "github.com/vidinfer/vidinfer/interop"

// IntraBlocks is how many [Estimator.Intra] reports for a macroblock: the 16×16, the four 8×8 and the sixteen 4×4
// in Z order, and then the chroma.
const IntraBlocks = 22

// Intra finds each block's best H.264 intra prediction from its neighbouring pixels. modes is uint8 and costs is
// uint16, both [picture, row, column, IntraBlocks]. Modes have H.264's numbers, and costs are distortion alone.
func (e *Estimator) Intra(metric Metric, pictures ...Picture) (modes, costs *interop.Tensor, err error) {
	requests := make([]Request, len(pictures))
	for i, picture := range pictures {
		requests[i].Current = picture
	}
	b, err := newBatch(Config{Metric: metric, Subpel: Integer}, requests, true)
	if err != nil {
		return nil, nil, err
	}
	shape := []int{len(pictures), int(b.rows), int(b.columns), IntraBlocks}
	out, err := e.run(b, []output{{interop.U8, shape}, {interop.U16, shape}}, (*launcher).intra, (*twin).intra)
	if err != nil {
		return nil, nil, err
	}
	return out[0], out[1], nil
}
