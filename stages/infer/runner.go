package infer

import (
	"image"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// Runner is a model that is ready for frames. It is safe for concurrent use.
type Runner struct {
	name      string
	transform func(*interop.Tensor, convert.Spec) (*interop.Tensor, error)
	notes     []string

	converter     *convert.Converter
	preprocessing preprocess.Preprocessing
	// loaded is replaced while the model loads, and has no session after Close.
	loaded  *loadedModel
	decoder *head.Decoder
	options head.Options
	names   classNames
	// checksLabels is set if the names are the user's, and the head cannot count the model's classes.
	checksLabels bool
	// deviceOutputs maps an input size, as an image.Point, to the ports of the outputs at that size. It has only the
	// sizes at which the outputs can stay on the device.
	deviceOutputs sync.Map
	// inputClasses maps an input's number to the set of class indices that SetClasses gave it.
	inputClasses sync.Map
}

// Plan is how a [Runner] uses its model.
type Plan struct {
	Head Head
	// Spec has no size where the size follows each picture's. Its ClipLength, if not 0, is the number of frames that
	// make one result.
	Spec convert.Spec
	// Batch is the number of pictures or clips in a run, and Requests is the number of runs at once.
	Batch, Requests int
	// InPlace is set where the engine reads tensors on the device, as a [DeviceSession] does.
	InPlace bool
	// Notes say what a user should know, such as that the classes have no names.
	Notes []string
	// Parts describes a detector's results, also for the pictures in which it finds nothing.
	Parts Parts
}

// Parts says what each of a model's detections has beside its box.
type Parts struct {
	// Keypoints and Landmarks are the numbers of those points.
	Keypoints, Landmarks int
	HasCorners, HasMask  bool
}

// Plan returns what the runner made of the model and the config.
func (r *Runner) Plan() Plan {
	return Plan{
		Head:     Head(r.decoder.Name),
		Spec:     r.preprocessing.Resolve(nil),
		Batch:    r.loaded.batch,
		Requests: cap(r.loaded.requests),
		InPlace:  r.loaded.worksOnDevice(),
		Notes:    slices.Clone(r.notes),
		Parts:    Parts(r.decoder.Parts),
	}
}

// Close frees the engine's session. No call may be running. Close may be repeated.
func (r *Runner) Close() {
	if r.loaded != nil {
		r.loaded.close()
	}
}

// Infer returns a result for each frame, or for each clip of frames. The frames stay the caller's. More frames than
// fit a batch are split into several runs. Those runs overlap, and so do the runs of calls from several goroutines.
//
// Where a detector or a classifier gives NaN, the error is a [*NaNError], and the other results come with it.
func (r *Runner) Infer(frames ...*interop.Frame) ([]Result, error) {
	batches, err := r.split(frames)
	if err != nil {
		return nil, modelError(r.name, err)
	}
	var group errgroup.Group
	group.SetLimit(cap(r.loaded.requests) + 1) // one more batch is converted while the engine is full
	results := make([][]Result, len(batches))
	for i, b := range batches {
		group.Go(func() (err error) {
			results[i], err = r.inferBatch(b)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, modelError(r.name, err)
	}
	all := slices.Concat(results...)
	return all, findNaN(r.name, all, frames)
}

func (r *Runner) inferBatch(b batch) ([]Result, error) {
	input, err := r.input(b)
	if err != nil {
		return nil, err
	}
	defer input.Release()
	// Waiting comes before taking one of the engine's requests, so that no request stands idle.
	if err := input.Wait(); err != nil {
		return nil, err
	}
	outputs, err := r.run(input, b)
	if err != nil {
		return nil, err
	}
	defer pipeline.Items[*interop.Tensor](outputs.Tensors).Release()
	outputs.Geometries = r.loaded.outputGeometries(b)
	for i, geometry := range b.geometries() {
		outputs.Pictures = append(outputs.Pictures, head.Picture{Geometry: geometry, Size: b.clips[i][0].Size()})
	}
	options := r.options
	options.RowClasses = r.classesOfRows(b)
	decoded, err := r.decoder.Decode(outputs, options)
	if err != nil {
		return nil, err
	}
	if r.checksLabels {
		if err := checkAllLabelled(decoded, r.names); err != nil {
			return nil, err
		}
	}
	results := make([]Result, len(decoded))
	for i := range decoded {
		results[i] = newResult(decoded[i], r.names)
	}
	return results, nil
}

// run runs the model, and leaves the outputs on the device where it can. The caller releases those tensors. The engine
// must be given tensors of the right shapes, so the first run at each size brings its outputs to the host.
func (r *Runner) run(input *interop.Tensor, b batch) (head.Batch, error) {
	loaded, err := r.loaded.forBatch(b)
	if err != nil {
		return head.Batch{}, err
	}
	size := b.size()
	if known, ok := r.deviceOutputs.Load(size); ok {
		ports := known.([]modelio.Port)
		tensors, err := loaded.runToDevice(input, ports)
		return head.Batch{Ports: ports, Tensors: tensors, Size: size}, err
	}
	arrays, err := loaded.runToHost(input)
	if err != nil {
		return head.Batch{}, err
	}
	ports := modelio.PortsOf(arrays)
	r.rememberOutputs(size, ports)
	return head.Batch{Ports: ports, Arrays: arrays, Size: size}, nil
}

// rememberOutputs lets later runs at a size leave their outputs on the device, if the engine and the head allow it.
// Without padding, the outputs' shapes vary with the batch, so the outputs keep coming to the host.
func (r *Runner) rememberOutputs(size image.Point, ports []modelio.Port) {
	if r.loaded.worksOnDevice() && r.loaded.needsWholeBatch && r.decoder.CanReadOnDevice(ports) {
		r.deviceOutputs.Store(size, ports)
	}
}
