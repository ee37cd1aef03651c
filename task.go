package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/descriptors"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

// Task says what [Infer] does with frames. Only Model is needed.
type Task struct {
	Model  *infer.Model
	Config infer.Config
	// ClipStep is the selected frames from the start of one clip to the next. The default is a clip's length.
	ClipStep int

	// Then, if set, runs on each of Model's boxes, cut from the full-size frame.
	Then       *infer.Model
	ThenConfig infer.Config

	// Engine narrows the choice among those built in. OwnEngine, if set, is used in place of them. If it has the
	// OpenDevice of an [engines.Engine], tensors are made on that device.
	Engine    engines.Config
	OwnEngine infer.Engine

	// Track numbers the detections.
	Track bool
	// Gate runs the model only when motion calls for it, and at least every MaxAge (by default track.DefaultMaxAge).
	Gate   bool
	MaxAge time.Duration

	// OnLoad, if set, hears what was chosen, for each device, before any input is opened.
	OnLoad func(Loaded)
}

// Loaded is how a task's models run.
type Loaded struct {
	// Engine and EngineDevice are as [infer.Engine] names them, and Reasons say why no faster pair was taken.
	Engine, EngineDevice string
	Reasons              []string
	// Then is the zero value without a second model.
	Model, Then infer.Plan
}

// Validate reports the first thing that is wrong with the task, whatever its models.
func (t Task) Validate() error {
	switch {
	case t.ClipStep < 0 || t.MaxAge < 0:
		return errors.New("a clip step or a maximum age cannot be negative")
	case t.MaxAge > 0 && !t.Gate:
		return errors.New("a maximum age needs the gate")
	case t.ThenConfig.ClipLength > 0:
		return errors.New("a second model takes single pictures, not clips")
	}
	if err := t.ThenConfig.Validate(); err != nil {
		return fmt.Errorf("for the second model: %w", err)
	}
	return cmp.Or(t.Config.Validate(), t.Engine.Validate())
}

// Infer decodes the inputs and yields what a model finds in each selected frame, or clip. Inputs may interleave, each
// in its own order. The frame is released when the loop's body ends, unless it is retained.
//
// A model that cannot serve fails before any input is opened. Other errors are as in [Tensors].
func Infer(ctx context.Context, inputs []source.Input, task Task, config Config) iter.Seq2[*infer.Inference, error] {
	return runJob(ctx, config, func(config Config) (*job, func() (stage[infer.Inference], error), error) {
		m, j, err := loadTask(inputs, task, config)
		return j, func() (stage[infer.Inference], error) { return m.stage(j) }, err
	})
}

// loadTask takes the first engine that can run the task's models, and makes a job on a device that suits it.
func loadTask(inputs []source.Input, task Task, config Config) (*models, *job, error) {
	if err := cmp.Or(task.Validate(), config.Validate(), descriptors.Check()); err != nil {
		return nil, nil, err
	}
	if task.Model == nil {
		return nil, nil, errors.New("the task has no model")
	}
	if task.OwnEngine != nil {
		return loadOn(task.OwnEngine, nil, inputs, task, config)
	}
	if ordinal, isCUDA := strings.CutPrefix(config.Device, "cuda:"); isCUDA {
		task.Engine.DefaultGPU, _ = strconv.Atoi(ordinal) // opening the device reports a bad one
	}
	var (
		reasons []string
		failure error
	)
	for engine, err := range engines.All(task.Engine) {
		if err == nil {
			m, j, loadErr := loadOn(engine, reasons, inputs, task, config)
			if !errors.Is(loadErr, infer.ErrEngine) {
				return m, j, loadErr
			}
			err = fmt.Errorf("%s: %w", engineName(engine), descriptors.Explain(loadErr))
			failure = errors.Join(failure, err)
		}
		reasons = append(reasons, err.Error())
	}
	return nil, nil, cmp.Or(failure, fmt.Errorf("no engine can be used: %s", strings.Join(reasons, "; ")))
}

func engineName(engine infer.Engine) string {
	name, device := engine.Name()
	return name + " " + device
}

func loadOn(engine infer.Engine, reasons []string, inputs []source.Input, task Task, config Config) (*models, *job, error) {
	own, err := engineDevice(engine, config)
	if err != nil {
		return nil, nil, fmt.Errorf("%w to open its device: %w", infer.ErrEngine, err)
	}
	j, err := newJobOn(own, inputs, config)
	if err != nil {
		return nil, nil, err
	}
	m, err := loadModels(engine, j, task)
	if err != nil {
		j.close()
		return nil, nil, err
	}
	loaded := Loaded{Reasons: slices.Clone(reasons), Model: m.first.Plan()}
	if loaded.Engine, loaded.EngineDevice = engine.Name(); m.second != nil {
		loaded.Then = m.second.Plan()
	}
	j.tied = j.device.Kind() != interop.CUDA || !loaded.Model.InPlace || task.OwnEngine != nil || strings.Contains(task.Engine.Device, ":")
	if !loaded.Model.InPlace && (!j.device.IsCPU() || loaded.EngineDevice != "cpu") {
		loaded.Reasons = append(loaded.Reasons, fmt.Sprintf("tensors pass through the host, from %s to %s", j.device.Name(), engineName(engine)))
	}
	if j.engine, j.skipped = engineName(engine), append(j.skipped, loaded.Reasons...); task.OnLoad != nil {
		task.OnLoad(loaded)
	}
	return m, j, nil
}

// engineDevice opens the device that an engine reads in place, unless it has none or the config asks for another.
func engineDevice(engine infer.Engine, config Config) (*interop.Device, error) {
	opener, hasOne := engine.(interface {
		OpenDevice() (*interop.Device, error)
	})
	if !hasOne || config.OwnDevice != nil {
		return nil, nil
	}
	device, err := opener.OpenDevice()
	if device != nil && !slices.Contains([]string{"", "auto", string(device.Kind()), device.Name()}, config.Device) {
		device.Close()
		return nil, nil
	}
	return device, err
}
