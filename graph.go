package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// FrameStream carries decoded frames. Inputs interleave, each in its own order.
type FrameStream = pipeline.Stream[*interop.Frame]

// Graph joins stages to a job's frames, and returns the last stage's stream. It only joins them: nothing runs, and no
// device is open, until it has returned.
//
// A graph is called once for each device, and all frames of an input go through the same copy. So state that is made
// inside the function belongs to one device, and state outside it is shared between devices.
type Graph[T any] func(job *Job, frames FrameStream) pipeline.Stream[T]

// Run decodes the inputs, sends their selected frames through a graph, and yields what comes out. An item that has a
// Release method is released when the loop's body ends. To keep it longer, call its Retain.
//
// An input's failure is yielded as an [*InputError], and the others go on. Any other error is the last thing yielded. A
// stage that cannot serve fails before any input is opened. However the loop ends, nothing is left running, and every
// frame and tensor in flight is released.
//
// Live frames enter the graph only as fast as its slowest stage and the loop take them. Stages may drop or hold frames
// without stalling the live inputs.
func Run[T any](ctx context.Context, inputs []source.Input, config Config, graph Graph[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		r := &run[T]{inputs: inputs, config: config, graph: graph, yield: yield}
		if err := r.run(ctx); err != nil && !errors.Is(err, errLoopLeft) {
			var zero T
			yield(zero, err)
		}
	}
}

// Frames yields the inputs' selected frames as they were decoded: on the GPU, if that is where they were decoded. Their
// pixels are read-only. A frame is released when the loop's body ends, unless it is retained. Errors are as in [Run].
func Frames(ctx context.Context, inputs []source.Input, config Config) iter.Seq2[*interop.Frame, error] {
	return Run(ctx, inputs, config, func(_ *Job, frames FrameStream) FrameStream { return frames })
}

// Job is the part of a running [Graph] that is on one device. Its methods add the built-in stages. A wrong argument to
// any of them becomes the error of [Run].
type Job struct {
	core *job.Job
	// invalid is the first wrong argument of a stage.
	invalid error
	tasks   []*loadedTask
	// hasTracker makes the models give the weak detections that a tracker uses.
	hasTracker bool
	// sinkLocks is shared by all devices, and has a *sync.Mutex for each Write stage by its order in the graph. sinks
	// counts this job's Write stages.
	sinkLocks *sync.Map
	sinks     int
}

// Device returns the device on which the job's kernels run. It is nil while the [Graph] function itself runs, because
// the stages decide which device is opened. Use it inside a stage's function, or inside [pipeline.Late].
func (j *Job) Device() *interop.Device { return j.core.Device }

// NeedOpenCL makes the job's device an OpenCL device, for a stage that builds kernels of its own. Call it in the
// [Graph] function.
func (j *Job) NeedOpenCL() { j.core.Needs.OpenCL = true }

// Defer has cleanup called after every stage has stopped, and before the device is closed. Call it inside
// [pipeline.Late], for what is made there.
func (j *Job) Defer(cleanup func()) { j.core.Defer(cleanup) }

// FailInput stops one input and makes err its failure, while the others go on. The input's frames that are already in
// the graph still come. A stage that returns an error ends the whole job instead.
func (j *Job) FailInput(input int, err error) {
	j.core.Fail(input, cmp.Or(err, errors.New("a stage failed it")))
}

func (j *Job) check(err error) { j.invalid = cmp.Or(j.invalid, err) }

// Sink takes a graph's results. A [*sink.Inferences] is a sink, and [TensorSink], [MotionSink] and [SinkFunc] make
// others.
type Sink[T any] interface {
	// Write borrows a result. An error ends the job.
	Write(T) error
	// EndInput follows an input's last result, with the [Report.Ending] that holds by then. An error fails that input
	// alone.
	EndInput(input int, ending sink.Ending) error
}

// SinkFunc is a [Sink] that does nothing at an input's end.
type SinkFunc[T any] func(T) error

// Write calls the function.
func (f SinkFunc[T]) Write(result T) error { return f(result) }

// EndInput does nothing.
func (SinkFunc[T]) EndInput(int, sink.Ending) error { return nil }

// Write is the stage that gives each item to a sink, and passes it on. The stage makes one call of its sink at a time,
// also with several devices. The sink stays the caller's to close, after the loop.
func Write[T any](j *Job, in pipeline.Stream[T], to Sink[T]) pipeline.Stream[T] {
	shared, _ := j.sinkLocks.LoadOrStore(j.sinks, new(sync.Mutex))
	lock := shared.(*sync.Mutex)
	j.sinks++
	write := func(item T) error {
		lock.Lock()
		defer lock.Unlock()
		return to.Write(item)
	}
	return pipeline.Process(in, pipeline.Processor[T, T]{
		Item: func(_ context.Context, item T, emit func(T) error) error {
			if err := write(item); err != nil {
				release(item)
				return err
			}
			return emit(item)
		},
		InputEnded: func(input int, _ func(T) error) error {
			outcome, isOwn := j.core.Outcome(input)
			if !isOwn || outcome.Skipped && outcome.Err == nil { // Config.Skip passed over it
				return nil
			}
			lock.Lock()
			defer lock.Unlock()
			if err := to.EndInput(input, reportOf(outcome).Ending()); err != nil {
				j.core.Fail(input, err)
			}
			return nil
		},
	})
}

func release(item any) {
	if owner, ok := item.(interface{ Release() }); ok {
		owner.Release()
	}
}
