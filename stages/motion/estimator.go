package motion

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	// MaxRequests is the most that one call takes.
	MaxRequests   = 1024
	maxPredictors = 8
	// maxPredictor leaves room for a search beyond it inside a Vector.
	maxPredictor = 16384
)

// Estimator searches on one device. It is safe for concurrent use, and needs no closing.
//
// Its methods return once the work is queued, and their tensors' methods wait for it. Frames stay the caller's, and
// are also retained until then.
type Estimator struct {
	device *compute.Device
	module compute.Module
}

// New compiles the kernels for a device, or loads them from the disk cache.
func New(device *interop.Device) (_ *Estimator, err error) {
	e := &Estimator{device: (*compute.Device)(device)}
	if device.Kind() != interop.Go {
		if e.module, err = e.device.Build(program); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// NoReference stands in [Result.Modes] for a direction that a cell does not use.
const NoReference = 255

// The bits in [Result.Modes] that say which edges of its window a whole-pixel vector reached. The motion may
// really be larger.
const (
	BorderLeft = 1 << iota
	BorderRight
	BorderTop
	BorderBottom
)

// Result holds a field for each request, on the device. Cells are in raster order, partial ones included.
type Result struct {
	// Forward and Backward are int16 [request, row, column, 2], x first, and zero where the direction is not used.
	Forward, Backward *interop.Tensor
	// Costs is uint16 [request, row, column]: distortion and penalties, up to 65535. A block of several cells gives
	// each its own distortion, and the first its penalties.
	Costs *interop.Tensor
	// Modes is uint8 [request, row, column, 4]: the Shape, the forward and the backward reference, and the border bits.
	Modes *interop.Tensor

	batch   *batch
	reduced *interop.Tensor
	scenes  func() ([]Scene, error)
}

// Scenes describes each request's motion against its first forward reference. Only a few numbers for each row of
// macroblocks come to the host.
func (r *Result) Scenes() ([]Scene, error) { return r.scenes() }

// Release releases the tensors.
func (r *Result) Release() { release(r.Forward, r.Backward, r.Costs, r.Modes, r.reduced) }

func release(tensors ...*interop.Tensor) {
	for _, tensor := range tensors {
		if tensor != nil {
			tensor.Release()
		}
	}
}

// Estimate searches for each request's vectors. Pictures that several requests share are read once.
func (e *Estimator) Estimate(config Config, requests ...Request) (*Result, error) {
	config.NoScenes = config.NoScenes || len(requests) > 0 && len(requests[0].Forward) == 0
	b, err := newBatch(config, requests, false)
	if err != nil {
		return nil, err
	}
	if b.references == 0 {
		return nil, errors.New("a request needs a reference")
	}
	if err := b.takePredictors(requests); err != nil {
		return nil, err
	}
	across, down := b.cells()
	n := len(requests)
	wanted := []output{
		{interop.I16, []int{n, down, across, 2}},
		{interop.I16, []int{n, down, across, 2}},
		{interop.U16, []int{n, down, across}},
		{interop.U8, []int{n, down, across, 4}},
	}
	if !config.NoScenes {
		wanted = append(wanted, output{interop.U8, []int{n * (int(unsafe.Sizeof(camera{})) + int(b.rows)*int(unsafe.Sizeof(line{})))}})
	}
	out, err := e.run(b, wanted, (*launcher).estimate, (*twin).estimate)
	if err != nil {
		return nil, err
	}
	r := &Result{Forward: out[0], Backward: out[1], Costs: out[2], Modes: out[3], batch: b}
	if !config.NoScenes {
		r.reduced = out[4]
	}
	r.scenes = sync.OnceValues(func() ([]Scene, error) { return r.readScenes(cmp.Or(config.CutThreshold, defaultCutThreshold)) })
	b.pictures, b.given = nil, nil
	return r, nil
}

func (b *batch) takePredictors(requests []Request) error {
	b.predictors = int32(len(requests[0].Predictors) / b.macroblocks())
	for i, r := range requests {
		if len(r.Predictors) != int(b.predictors)*b.macroblocks() || b.predictors > maxPredictors {
			return fmt.Errorf("request %d has %d predictors: want the same number, up to %d, for each of %d macroblocks",
				i, len(r.Predictors), maxPredictors, b.macroblocks())
		}
		b.given = append(b.given, compute.Cast[int16](r.Predictors)...)
	}
	if slices.ContainsFunc(b.given, func(v int16) bool { return v < -maxPredictor || v > maxPredictor }) {
		return fmt.Errorf("a predictor is beyond ±%d", maxPredictor)
	}
	return nil
}

type output struct {
	dtype interop.DType
	shape []int
}

// run prepares the pictures, and fills new tensors with kernels or, on the Go device, with their twins.
func (e *Estimator) run(b *batch, outputs []output, kernels func(*launcher, []*compute.Buffer), inGo func(*twin, []*compute.Buffer)) ([]*interop.Tensor, error) {
	var (
		tensors []*interop.Tensor
		buffers []*compute.Buffer
	)
	for _, o := range outputs {
		tensor, err := (*interop.Device)(e.device).NewTensor(o.dtype, o.shape...)
		if err != nil {
			release(tensors...)
			return nil, err
		}
		tensors, buffers = append(tensors, tensor), append(buffers, (*compute.Array)(tensor).Buffer())
	}
	work := e.device.Begin()
	for _, picture := range b.pictures {
		planes.Use(work, picture.Frame)
	}
	// Loads may run a little past the last plane's padding.
	pictures := work.Scratch(len(b.pictures)*int(b.pictureBytes) + 64)
	if e.module != nil {
		kernels(newLauncher(e, work, b, pictures), buffers)
	} else {
		work.Do(func(compute.Queue) error {
			t, err := newTwin(b, pictures.Host)
			if err == nil {
				inGo(t, buffers)
			}
			return err
		})
	}
	if err := work.Submit(); err != nil {
		release(tensors...)
		return nil, err
	}
	for _, tensor := range tensors {
		(*compute.Array)(tensor).SetReady(work)
	}
	return tensors, nil
}
