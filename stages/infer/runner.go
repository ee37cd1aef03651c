package infer

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
)

// Runner is a model that is ready for frames. It is safe for concurrent use.
type Runner struct {
	model     *Model
	config    Config
	converter *convert.Converter
	recipe    recipe
	reading   reading
	classes   classes
	threshold float64
	// chosen are the outputs that Raw gives, and batched says which have a row for each picture.
	chosen  []int
	batched []bool
	notes   []string

	session Session
	batch   int
	// padded is set where every run must have a whole batch.
	padded bool
	// requests holds a token for each run in the engine.
	requests      chan struct{}
	outputsBySize sync.Map
}

// Plan is how a [Runner] uses its model.
type Plan struct {
	Head Head
	// Spec has no size where that follows each picture's. Its ClipLength is the frames that make one result, if not 0.
	Spec convert.Spec
	// Batch is the pictures or clips in a run, and Requests the runs at once.
	Batch, Requests int
	// InPlace is set where the engine reads tensors on the device, as a [DeviceSession] does.
	InPlace bool
	// Notes say what a user should know, such as that the classes have no names.
	Notes []string
}

// Plan says what was made of the model and the config.
func (r *Runner) Plan() Plan {
	_, inPlace := r.session.(DeviceSession)
	return Plan{r.reading.head, r.recipe.Resolve(nil), r.batch, cap(r.requests), inPlace, slices.Clone(r.notes)}
}

// Close frees the engine's session. No call may be running. Close may be repeated.
func (r *Runner) Close() {
	if r.session != nil {
		r.session.Close()
		r.session = nil
	}
}

// Infer returns a result for each frame, or for each clip of them. The frames stay the caller's. More than a batch
// is split into runs that overlap, and so are calls from several goroutines.
//
// Where a detector or a classifier gives NaN, the error is a [*NaNError], and the other results come with it.
func (r *Runner) Infer(frames ...*interop.Frame) ([]Result, error) {
	runs, err := r.split(frames)
	if err != nil {
		return nil, r.model.failure(err)
	}
	var group errgroup.Group
	group.SetLimit(cap(r.requests) + 1)
	results := make([][]Result, len(runs))
	for i, run := range runs {
		group.Go(func() (err error) {
			results[i], err = r.inferRun(run)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, r.model.failure(err)
	}
	all := slices.Concat(results...)
	return all, r.findNaN(all, frames)
}

// NaNError tells of the frames for which a model gave NaN or infinity.
type NaNError struct {
	Model string
	// Results holds the places of their results, which are empty, and Frames their numbers.
	Results, Frames []int
}

func (e *NaNError) Error() string {
	return fmt.Sprintf("frame %d: model %s gives NaN or infinity for it: check the preprocessing, or give --precision f32", e.Frames[0], e.Model)
}

func (r *Runner) findNaN(results []Result, frames []*interop.Frame) error {
	found := &NaNError{Model: r.model.Name}
	for i, result := range results {
		if r.reading.head != Raw && result.Detections == nil && result.Classes == nil {
			found.Results = append(found.Results, i)
			found.Frames = append(found.Frames, frames[i*len(frames)/len(results)].Number)
		}
	}
	if found.Results == nil {
		return nil
	}
	return found
}

// run is pictures or clips that share a tensor.
type run struct {
	spec  convert.Spec
	clips [][]*interop.Frame
}

func (r run) size() image.Point { return image.Pt(r.spec.Width, r.spec.Height) }

func (r *Runner) split(frames []*interop.Frame) (runs []run, err error) {
	length := max(r.recipe.ClipLength, 1)
	switch {
	case r.session == nil:
		return nil, errors.New("the runner is closed")
	case len(frames)%length != 0:
		return nil, fmt.Errorf("%d frames are not whole clips of %d", len(frames), length)
	case slices.Contains(frames, nil):
		return nil, errors.New("a frame is nil")
	}
	for clip := range slices.Chunk(frames, length) {
		next := run{spec: r.recipe.Spec}
		if next.spec.Width == 0 {
			size := r.recipe.sizeFor(clip[0])
			next.spec.Width, next.spec.Height = size.X, size.Y
		}
		if last := len(runs) - 1; last < 0 || len(runs[last].clips) == r.batch || runs[last].size() != next.size() {
			runs = append(runs, next)
		}
		runs[len(runs)-1].clips = append(runs[len(runs)-1].clips, clip)
	}
	return runs, nil
}

// convert repeats the last clip where the batch must be whole.
func (r *Runner) convert(run run) (*interop.Tensor, error) {
	frames := slices.Concat(run.clips...)
	if r.padded {
		frames = append(frames, slices.Repeat(run.clips[len(run.clips)-1], r.batch-len(run.clips))...)
	}
	return r.converter.Convert(run.spec, frames...)
}

// input returns the tensor that the engine gets for a run: the converted frames, after the config's Transform.
func (r *Runner) input(run run) (*interop.Tensor, error) {
	converted, err := r.convert(run)
	if err != nil || r.config.Transform == nil {
		return converted, err
	}
	defer converted.Release()
	transformed, err := r.config.Transform(converted, run.spec.Resolve(nil))
	if err != nil {
		return nil, fmt.Errorf("the transform failed: %w", err)
	}
	if transformed == nil {
		return nil, errors.New("the transform returned no tensor")
	}
	if err := checkTransformed(transformed, converted); err != nil {
		transformed.Release()
		return nil, err
	}
	return transformed, nil
}

// checkTransformed returns an error unless a transform's result can take the place of its input.
func checkTransformed(result, input *interop.Tensor) error {
	if result.Device() != input.Device() {
		return fmt.Errorf("the transform returned a tensor on another device (%s): want it on its input's Device()",
			result.Device().Name())
	}
	if result.DType() != input.DType() || !slices.Equal(result.Shape(), input.Shape()) {
		return fmt.Errorf("the transform returned a tensor of %s %v: want %s %v, like its input",
			result.DType(), result.Shape(), input.DType(), input.Shape())
	}
	return nil
}

func (r *Runner) inferRun(run run) ([]Result, error) {
	input, err := r.input(run)
	if err != nil {
		return nil, err
	}
	defer input.Release()
	if err := input.Wait(); err != nil { // before a request is taken, so that none stands idle
		return nil, err
	}
	if r.reading.head.Detects() {
		geometries := make([]convert.Geometry, len(run.clips))
		for i, clip := range run.clips {
			geometries[i] = run.spec.Geometry(clip[0])
		}
		return r.detect(input, run.size(), geometries)
	}
	outputs, err := r.run(input)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(run.clips))
	for row := range results {
		if r.reading.head == Classify {
			if results[row].Classes, err = r.classify(outputs[r.reading.output].row(row)); err != nil {
				return nil, err
			}
		}
		for _, index := range r.chosen {
			output := outputs[index]
			if r.batched[index] {
				output = output.row(row)
			}
			results[row].Outputs = append(results[row].Outputs, output)
		}
	}
	return results, nil
}

func (r *Runner) request(do func() error) error {
	r.requests <- struct{}{}
	defer func() { <-r.requests }()
	if err := do(); err != nil {
		return fmt.Errorf("%w: %w", ErrEngine, err)
	}
	return nil
}

// run returns the outputs on the host, named and checked.
func (r *Runner) run(input *interop.Tensor) (outputs []Array, err error) {
	err = r.request(func() (err error) {
		if outputs, err = r.session.Run(input); err == nil && len(outputs) != len(r.model.Outputs) {
			return fmt.Errorf("it gave %d outputs, not %d", len(outputs), len(r.model.Outputs))
		}
		for i := 0; i < len(outputs) && err == nil; i++ {
			outputs[i].Name = r.model.Outputs[i].Name
			if err = outputs[i].validate(); err == nil && r.batched != nil && r.batched[i] && !hasRows(outputs[i], input.Shape()[0]) {
				err = fmt.Errorf("output %s has lost its batch axis", outputs[i].port())
			}
		}
		return err
	})
	return outputs, err
}

func hasRows(a Array, rows int) bool { return len(a.Shape) > 0 && a.Shape[0] == rows }
