package motion

import (
	"cmp"
	"errors"
	"sync"

	"github.com/vidinfer/vidinfer/interop"
)

// NoReference stands in [Result.Modes] for a direction that a cell does not use.
const NoReference = 255

// The bits in [Result.Modes] that say which edges of the search window a whole-pixel vector reached. Where a bit is
// set, the true motion may be larger than the vector.
const (
	BorderLeft = 1 << iota
	BorderRight
	BorderTop
	BorderBottom
)

// Result holds a vector field for each request, on the device. Cells are in raster order, and include the partial
// cells at the picture's right and bottom edges.
type Result struct {
	// Forward and Backward are int16 [request, row, column, 2], x first. A cell that does not use a direction has a zero
	// vector there.
	Forward, Backward *interop.Tensor
	// Costs is uint16 [request, row, column]: distortion plus penalties, up to 65535. Where a block covers several
	// cells, each cell has its own distortion, and the first cell also has the block's penalties.
	Costs *interop.Tensor
	// Modes is uint8 [request, row, column, 4]: the Shape, the index of the forward reference, the index of the backward
	// reference, and the border bits.
	Modes *interop.Tensor

	batch *batch
	// summary holds what [batch.splitSummary] describes. It is nil if no scenes were analysed.
	summary *interop.Tensor
	scenes  func() ([]Scene, error)
}

// Scenes describes each request's motion against its first forward reference. It copies only a few numbers for each
// row of macroblocks to the host, and not the vector field.
func (r *Result) Scenes() ([]Scene, error) { return r.scenes() }

// Release releases the result's tensors.
func (r *Result) Release() { release(r.Forward, r.Backward, r.Costs, r.Modes, r.summary) }

// The order of Estimate's outputs. The summary is present only if scenes are analysed.
const (
	forwardOutput = iota
	backwardOutput
	costsOutput
	modesOutput
	summaryOutput
)

// Estimate searches for each request's vectors. A picture that several requests share is read only once.
func (e *Estimator) Estimate(config Config, requests ...Request) (*Result, error) {
	if len(requests) > 0 && len(requests[0].Forward) == 0 {
		config.NoScenes = true // a scene is measured against a forward reference
	}
	b, err := newBatch(config, requests, lumaOnly)
	if err != nil {
		return nil, err
	}
	if b.references == 0 {
		return nil, errors.New("a request needs a reference")
	}
	if err := b.addPredictors(requests); err != nil {
		return nil, err
	}

	n := len(requests)
	across, down := b.cells()
	outputs := []output{
		forwardOutput:  {interop.I16, []int{n, down, across, 2}},
		backwardOutput: {interop.I16, []int{n, down, across, 2}},
		costsOutput:    {interop.U16, []int{n, down, across}},
		modesOutput:    {interop.U8, []int{n, down, across, 4}},
	}
	if !config.NoScenes {
		outputs = append(outputs, output{interop.U8, []int{b.summaryBytes()}})
	}
	out, err := e.run(b, operation{outputs, (*launcher).estimate, (*referenceImpl).estimate})
	if err != nil {
		return nil, err
	}

	// The result needs only the batch's geometry, and must not keep the frames from the garbage collector.
	b.pictures, b.given = nil, nil
	r := &Result{
		Forward:  out[forwardOutput],
		Backward: out[backwardOutput],
		Costs:    out[costsOutput],
		Modes:    out[modesOutput],
		batch:    b,
	}
	if !config.NoScenes {
		r.summary = out[summaryOutput]
	}
	cutThreshold := cmp.Or(config.CutThreshold, defaultCutThreshold)
	r.scenes = sync.OnceValues(func() ([]Scene, error) { return r.readScenes(cutThreshold) })
	return r, nil
}
