package vidinfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job/inference"
	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/track"
)

// gatedBatch is an accelerator's default batch behind the gate. A round of the gate has at most one frame of each
// input, and waits for its whole run, so padding a larger batch would only delay it.
func (j *Job) gatedBatch(t *loadedTask) int {
	const frames, tiles = 4, 8
	switch {
	case t.Tile:
		return tiles
	case j.core.Roster != nil:
		return frames
	}
	return min(max(len(j.core.Inputs), 1), frames)
}

// loadedTask is a task on one device.
type loadedTask struct {
	Task
	models inference.Models
	// isTied is set where the engine would not follow the job to another GPU.
	isTied bool
}

// open chooses an engine for each task, and the job's device and decoder.
func (j *Job) open() error {
	if len(j.tasks) == 0 {
		return j.core.Open(nil)
	}
	for i, t := range j.tasks {
		err := t.tryEngines(j.core.DeviceName, func(engine infer.Engine, reasons []string) error {
			if i == 0 {
				if err := j.reopenFor(engine); err != nil {
					return err
				}
			}
			return j.load(t, engine, reasons)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loadLate loads a task that was added inside a Late stage, when the job's device had been chosen already.
func (j *Job) loadLate(t *loadedTask) error {
	if t.models.First != nil || j.invalid != nil {
		return j.invalid
	}
	return t.tryEngines(j.core.DeviceName, func(engine infer.Engine, reasons []string) error {
		return j.load(t, engine, reasons)
	})
}

func (j *Job) isTied() bool {
	return slices.ContainsFunc(j.tasks, func(t *loadedTask) bool { return t.isTied })
}

// tryEngines is inference.TryEngines, or a single try of the task's own engine.
func (t Task) tryEngines(deviceName string, try func(engine infer.Engine, reasons []string) error) error {
	if t.OwnEngine != nil {
		return try(t.OwnEngine, nil)
	}
	return inference.TryEngines(t.Engine, deviceName, func(engine engines.Engine, reasons []string) error {
		return try(engine, reasons)
	})
}

// reopenFor gives the job the device that an engine reads in place, unless it has none or the config asks for another.
func (j *Job) reopenFor(engine infer.Engine) error {
	j.core.Close()
	wanted, err := j.core.WantedDevice()
	if err != nil {
		return err
	}
	if j.core.OwnDevice != nil {
		return j.core.Open(nil)
	}
	device, err := inference.OpenEngineDevice(engine, wanted)
	if err != nil {
		return err
	}
	return j.core.Open(device)
}

// load loads a task's models on the job's device, and tells what was chosen.
func (j *Job) load(t *loadedTask, engine infer.Engine, reasons []string) error {
	if err := j.loadFirst(t, engine); err != nil {
		return err
	}
	loaded := Loaded{Reasons: reasons, Model: t.models.First.Plan()}
	loaded.Engine, loaded.EngineDevice = engine.Name()
	if t.Then != nil {
		if err := j.loadSecond(t, engine); err != nil {
			return err
		}
		loaded.Then = t.models.Second.Plan()
	}

	device, inPlace := j.Device(), loaded.Model.InPlace
	isPinned := t.OwnEngine != nil || strings.Contains(t.Engine.Device, ":")
	t.isTied = isPinned || !inPlace || device.Kind() != interop.CUDA
	if !inPlace && (!device.IsCPU() || loaded.EngineDevice != "cpu") {
		loaded.Reasons = append(loaded.Reasons,
			fmt.Sprintf("tensors pass through the host, from %s to %s", device.Name(), inference.EngineName(engine)))
	}
	if t == j.tasks[0] {
		j.core.Engine = inference.EngineName(engine)
		j.core.Reasons = append(j.core.Reasons, loaded.Reasons...)
	}
	if t.OnLoad != nil {
		t.OnLoad(loaded)
	}
	return nil
}

func (j *Job) loadFirst(t *loadedTask, engine infer.Engine) error {
	config := t.Config
	t.models.Threshold = infer.DefaultThreshold
	if config.Threshold != nil {
		t.models.Threshold = *config.Threshold
	}
	if j.hasTracker {
		config.WeakThreshold = track.LowScore
	}
	config.Batch = cmp.Or(config.Batch, j.core.Batch)
	if _, where := engine.Name(); t.Gate && where != "cpu" {
		config.Batch = cmp.Or(config.Batch, j.gatedBatch(t))
	}
	// The kernel is built for the model's spec, which only loading the model tells.
	var transform *kernel.Transform
	if t.Kernel != nil {
		config.Transform = func(input *interop.Tensor, _ convert.Spec) (*interop.Tensor, error) {
			return transform.Apply(input)
		}
	}
	runner, err := infer.New(engine, j.Device(), t.Model, config)
	if err != nil {
		return err
	}
	j.Defer(runner.Close)
	t.models.First = runner
	if err := t.checkPlan(runner.Plan()); err != nil {
		return fmt.Errorf("model %s: %w", t.Model.Name, err)
	}
	if t.Tile {
		t.models.Grid = tile.NewGrid(t.TileSize, t.TileOverlap, runner.Plan().Spec)
	}
	if t.Kernel == nil {
		return nil
	}
	transform, err = kernel.NewTransform(j.Device(), *t.Kernel, runner.Plan().Spec)
	if err != nil {
		return err
	}
	j.Defer(transform.Close)
	return nil
}

func (j *Job) loadSecond(t *loadedTask, engine infer.Engine) error {
	config := t.ThenConfig
	config.Crops = true
	runner, err := infer.New(engine, j.Device(), t.Then, config)
	if err != nil {
		return err
	}
	j.Defer(runner.Close)
	t.models.Second = runner
	if runner.Plan().Spec.ClipLength > 0 {
		return fmt.Errorf("model %s: its input %s takes clips, and a second model is given single pictures",
			t.Then.Name, t.Then.Input)
	}
	return nil
}

// checkPlan says why the model cannot do what the task asks of it.
func (t Task) checkPlan(plan infer.Plan) error {
	switch {
	case (t.Track || t.Then != nil) && !plan.Head.Detects():
		return fmt.Errorf("tracking and a second model need boxes, which the head %s does not give", plan.Head)
	case t.Tile && plan.Spec.ClipLength > 0:
		return errors.New("it takes clips, so it cannot run on tiles")
	case t.Tile && !plan.Head.Detects():
		return fmt.Errorf("tiles are for finding boxes, which the head %s does not give", plan.Head)
	case t.Tile && plan.Spec.Fit == convert.Crop:
		return errors.New("the fit crop would leave part of each tile unseen: give another fit")
	case t.Gate && plan.Spec.ClipLength > 0:
		return errors.New("it takes clips, so it cannot be gated")
	case t.ClipStep > 0 && plan.Spec.ClipLength == 0:
		return fmt.Errorf("its input %s takes single pictures, so a clip step means nothing", t.Model.Input)
	}
	if t.Kernel == nil {
		return nil
	}
	dtype, isReshaped, err := t.Kernel.TransformOutput(plan.Spec)
	if err == nil && (isReshaped || dtype != plan.Spec.DType) {
		err = fmt.Errorf("the kernel declares an output of its own, and must give what the input %s takes", t.Model.Input)
	}
	return err
}
