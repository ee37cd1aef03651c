package bench

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/job/inference"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

// Infer is [Tensors] for a task. The stage that is measured alone is the first model's engine.
func Infer(ctx context.Context, inputs []source.Input, task vidinfer.Task, config vidinfer.Config,
) (speeds []Speed, _ error) {
	if err := check(inputs, config); err != nil {
		return nil, err
	}
	err := inference.TryEngines(task.Engine, config.Device, func(engine engines.Engine, _ []string) error {
		device, err := inference.OpenEngineDevice(engine, config.Device)
		if err != nil {
			return err
		}
		r, err := newRig(inputs, config, device)
		if err != nil {
			return err
		}
		defer r.close()
		alone, err := measureEngine(ctx, r, task, engine)
		if err != nil {
			return err
		}
		speeds, err = measureTask(ctx, r, alone, task)
		return err
	})
	return speeds, err
}

// taskSubject counts a video model's frames by how far each clip starts from the last.
func taskSubject(task vidinfer.Task) subject[*infer.Inference] {
	return subject[*infer.Inference]{
		graph: func(j *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.InferenceStream {
			return j.Infer(frames, task)
		},
		count: func(i *infer.Inference) int {
			if task.ClipStep > 0 {
				return task.ClipStep
			}
			return max(len(i.Frames), 1)
		},
	}
}

// measureEngine runs the task until its first result. The engine's first real run is repeated and timed on the way.
func measureEngine(ctx context.Context, r rig, task vidinfer.Task, engine infer.Engine) (Speed, error) {
	timed := &timedEngine{Engine: engine}
	task.OwnEngine, task.Then = timed, nil
	task.OnLoad = func(loaded vidinfer.Loaded) { timed.plan = &loaded.Model }
	err := run(ctx, r.unreported(), taskSubject(task).graph, func(*infer.Inference) bool { return false })
	return timed.speed, err
}

// timedEngine measures an engine with nothing converted or read back meanwhile.
type timedEngine struct {
	infer.Engine
	// plan is nil until loading, with its probe runs, is over.
	plan  *infer.Plan
	once  sync.Once
	speed Speed
}

func (e *timedEngine) Load(model *infer.Model, config infer.LoadConfig) (infer.Session, error) {
	session, err := e.Engine.Load(model, config)
	return e.timed(session), err
}

// timed wraps a session, and keeps it an [infer.DeviceSession] if it is one.
func (e *timedEngine) timed(session infer.Session) infer.Session {
	if onDevice, ok := session.(infer.DeviceSession); ok {
		return timedDeviceSession{timedSession{session, e}, onDevice}
	}
	return timedSession{session, e}
}

// request is the tensors of one run. Runs at once each need their own, since an engine may map them.
type request struct {
	input   *interop.Tensor
	outputs pipeline.Items[*interop.Tensor]
}

func (r *request) Release() {
	if r.input != nil {
		r.input.Release()
	}
	r.outputs.Release()
}

// copyFrom gives the request the contents of another's input, and outputs of the same shapes.
func (r *request) copyFrom(like request) error {
	for _, tensor := range append([]*interop.Tensor{like.input}, like.outputs...) {
		own, err := tensor.Device().NewTensor(tensor.DType(), tensor.Shape()...)
		if err != nil {
			return err
		}
		if r.input == nil {
			r.input = own
		} else {
			r.outputs = append(r.outputs, own)
		}
	}
	from, err := like.input.Map(interop.Read)
	if err != nil {
		return err
	}
	to, err := r.input.Map(interop.Write)
	copy(to, from)
	return cmp.Or(err, like.input.Unmap(), r.input.Unmap())
}

// measureOnce times runs like the given one, the first time that it is called after loading. Other calls wait.
func (e *timedEngine) measureOnce(like request, run func(*request) error) (err error) {
	if e.plan != nil {
		e.once.Do(func() { err = e.measure(like, run) })
	}
	return err
}

func (e *timedEngine) measure(like request, run func(*request) error) error {
	var requests pipeline.Items[*request]
	defer func() { requests.Release() }()
	for i := range e.plan.Requests {
		requests = append(requests, new(request))
		if err := requests[i].copyFrom(like); err != nil {
			return err
		}
	}
	if err := e.repeat(requests, run, 0); err != nil { // each request's first runs are slow
		return err
	}
	return e.repeat(requests, run, 3*time.Second)
}

func (e *timedEngine) repeat(requests []*request, run func(*request) error, duration time.Duration) error {
	const minRuns = 4
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	input := requests[0].input
	frames := input.Shape()[0] * max(e.plan.Spec.ClipLength, 1)
	watch := startStopwatch(input.Device())
	for _, request := range requests {
		group.Go(func() error {
			for runs := 0; runs < minRuns || time.Since(watch.start.at) < duration; runs++ {
				if err := run(request); err != nil {
					return err
				}
				mu.Lock()
				watch.add(frames)
				mu.Unlock()
			}
			return nil
		})
	}
	err := group.Wait()
	watch.stop()
	e.speed = watch.speed("engine")
	return err
}

type timedSession struct {
	infer.Session
	engine *timedEngine
}

// WithInputs implements [infer.MultiInputSession], as the session of every engine that is built in does.
func (s timedSession) WithInputs(extra []infer.Array) infer.Session {
	return s.engine.timed(s.Session.(infer.MultiInputSession).WithInputs(extra))
}

func (s timedSession) Run(input *interop.Tensor) ([]infer.Array, error) {
	err := s.engine.measureOnce(request{input: input}, func(r *request) error {
		_, err := s.Session.Run(r.input)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Session.Run(input)
}

type timedDeviceSession struct {
	timedSession
	onDevice infer.DeviceSession
}

func (s timedDeviceSession) RunInto(input *interop.Tensor, outputs []*interop.Tensor) error {
	err := s.engine.measureOnce(request{input, outputs}, func(r *request) error {
		return s.onDevice.RunInto(r.input, r.outputs)
	})
	if err != nil {
		return err
	}
	return s.onDevice.RunInto(input, outputs)
}
