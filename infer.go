package vidinfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"time"

	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/inference"
	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/track"
)

// InferenceStream carries a model's results. Inputs interleave, each in its own order.
type InferenceStream = pipeline.Stream[*infer.Inference]

// Infer decodes the inputs and yields what a model finds in each selected frame, or clip. It is [Run] with the stage
// [Job.Infer]. The frame is released when the loop's body ends, unless it is retained.
func Infer(ctx context.Context, inputs []source.Input, task Task, config Config) iter.Seq2[*infer.Inference, error] {
	return Run(ctx, inputs, config, func(j *Job, frames FrameStream) InferenceStream { return j.Infer(frames, task) })
}

// Task says what [Infer] does with frames. Only Model is needed.
type Task struct {
	Model  *infer.Model
	Config infer.Config
	// ClipStep is the number of selected frames from the start of one clip to the next. The default is a clip's length.
	ClipStep int
	// Kernel, if set, is a user's OpenCL kernel that changes Model's input tensor, as a [kernel.Transform] does. Its
	// output must have the input's shape and type. The device "auto" is then "opencl".
	Kernel *kernel.Source

	// Then, if set, runs on each of Model's boxes, cut from the full-size frame.
	Then       *infer.Model
	ThenConfig infer.Config

	// Engine narrows the choice among the engines that are built in.
	Engine engines.Config
	// OwnEngine, if set, is used in their place. If it has the OpenDevice method of an [engines.Engine], tensors are
	// made on that device.
	OwnEngine infer.Engine

	// Tile runs a detector on overlapping tiles as well as on the whole picture, so that it finds small objects.
	Tile bool
	// TileSize is a tile's width and height, in square pixels. The default suits the model and the picture.
	TileSize image.Point
	// TileOverlap is the minimum fraction of a tile's side that it shares with each neighbour. The default is 0.5.
	TileOverlap *float64

	// Track numbers the detections, with the stage [Job.TrackWith] and the settings in TrackConfig.
	Track       bool
	TrackConfig track.Config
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
	case !t.Track && t.TrackConfig != track.Config{}:
		return errors.New("the tracker's settings need tracking")
	case !t.Tile && (t.TileSize != image.Point{} || t.TileOverlap != nil):
		return errors.New("a tile size or a tile overlap needs tiles")
	case t.ThenConfig.ClipLength > 0:
		return errors.New("a second model takes single pictures, not clips")
	case t.Kernel != nil && t.Config.Transform != nil:
		return errors.New("a task takes a kernel or a transform, not both")
	}
	if err := t.ThenConfig.Validate(); err != nil {
		return fmt.Errorf("for the second model: %w", err)
	}
	grid := tile.Grid{Size: t.TileSize, Overlap: t.TileOverlap}
	return cmp.Or(t.Config.Validate(), t.Engine.Validate(), grid.Validate(), t.TrackConfig.Validate())
}

// Infer is the stage that runs a task's models on each frame or clip. The graph's first task chooses the job's device,
// so that its engine reads tensors where they lie.
func (j *Job) Infer(frames FrameStream, task Task) InferenceStream {
	j.check(task.Validate())
	if task.Model == nil {
		j.check(errors.New("the task has no model"))
	}
	if task.Kernel != nil {
		j.NeedOpenCL()
	}
	j.core.Needs.Color = true
	loaded := &loadedTask{Task: task}
	j.tasks = append(j.tasks, loaded)

	annotator := j.core.NewAnnotator(job.DetectionDetail)
	config := inference.Config{Gate: task.Gate, MaxAge: task.MaxAge, ClipStep: task.ClipStep}
	inferences := pipeline.Late(frames, func(frames FrameStream) (InferenceStream, error) {
		if err := j.loadLate(loaded); err != nil {
			return InferenceStream{}, err
		}
		run := func(frames FrameStream) (InferenceStream, error) {
			return inference.Stage(j.core, frames, &loaded.models, config, annotator)
		}
		if loaded != j.tasks[0] {
			return run(frames)
		}
		return j.core.WithOwnClasses(frames, loaded.models.First, run)
	})
	if task.Track {
		return j.TrackWith(inferences, task.TrackConfig)
	}
	return inferences
}

// Track is [Job.TrackWith] with the default settings.
func (j *Job) Track(inferences InferenceStream) InferenceStream {
	return j.TrackWith(inferences, track.Config{})
}

// TrackWith is the stage that sets each detection's Track and each result's Ended. It removes the detections that
// belong to no confirmed track. Every input has a tracker of its own, which starts afresh at a gap, a change of size or
// a cut.
func (j *Job) TrackWith(inferences InferenceStream, config track.Config) InferenceStream {
	j.check(config.Validate())
	j.hasTracker = true
	if !config.NoMotion {
		j.core.Needs.Color = true
	}
	annotator := j.core.NewAnnotator(job.TrackDetail)
	return pipeline.Late(inferences, func(inferences InferenceStream) (InferenceStream, error) {
		return inference.Track(j.core, inferences, config, annotator), nil
	})
}
