package options

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/track"
)

// Task holds the flags of every call that runs a model.
type Task struct {
	vidinfer.Task
	First, Second *Model
	kernelPath    string
	// thenFlags holds the second model's flags, under their names without the prefix.
	thenFlags *pflag.FlagSet
}

// AddTask adds the flags of a task. The tensor's flags override the first model's preprocessing.
func AddTask(flags *pflag.FlagSet, tensor *Tensor) *Task {
	f := &Task{thenFlags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.First = addModel(flags, tensor)
	f.Second = addModel(f.thenFlags, AddTensor(f.thenFlags))
	flags.StringVar(&f.First.Name, "model", "",
		"the `MODEL` to run: an ONNX file, an OpenVINO .xml, a folder, or hf:OWNER/REPO[@REVISION][/FILE]")
	Word(flags, &f.Engine.Name, "engine", "auto", "what runs the model: auto, openvino or onnxruntime")
	addWord(flags, &f.Engine.Device, "engine-device", "auto", respellEngineDevice,
		"where the model runs: auto, cpu, gpu[:N] or npu")
	NumberType(flags, &f.Engine.Precision, "precision", infer.AutoPrecision,
		"the precision that the model runs in: auto, f32, f16 or bf16")
	Parsed(flags, &f.First.ClipLength, "clip", "T", Positive,
		"give a video model T frames at once (default: the model's)")
	Parsed(flags, &f.ClipStep, "clip-step", "N", Positive,
		"start a clip every N selected frames (default: T)")
	addTile(flags, &f.Task)
	addTrack(flags, &f.Task)
	flags.BoolVar(&f.Gate, "gate", false,
		"run the model only when motion calls for it; on the other frames, motion vectors move the boxes")
	Parsed(flags, &f.MaxAge, "max-age", "TIME", PositiveTime,
		fmt.Sprintf("with --gate: run the model at least this often (default %s)", track.DefaultMaxAge))
	flags.StringVar(&f.kernelPath, "kernel", "",
		"run the OpenCL kernel in `FILE.cl` on the model's input; --device auto then means opencl")
	flags.StringVar(&f.Second.Name, "then", "",
		"run a second `MODEL` on each box; set it up with --then-head, --then-labels, --then-mean and so on")
	f.thenFlags.VisitAll(func(flag *pflag.Flag) {
		value := forwarded{flag.Value, flag}
		flags.AddFlag(&pflag.Flag{Name: "then-" + flag.Name, Value: value, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
	})
	return f
}

func addTrack(flags *pflag.FlagSet, task *vidinfer.Task) {
	config := &task.TrackConfig
	flags.BoolVar(&task.Track, "track", false, "give each object a number that it keeps from frame to frame")
	Parsed(flags, &config.MaxLost, "max-lost", "TIME", PositiveTime,
		fmt.Sprintf("with --track: look for a lost object this long (default %s)", track.DefaultMaxLost))
	Parsed(flags, &config.SureScore, "sure-score", "F", parseOptionalNumber,
		fmt.Sprintf("with --track: report a new object at once from this score on (default %g)", track.DefaultSureScore))
	flags.BoolVar(&config.NoMotion, "no-track-motion", false, "with --track: go by the boxes alone, with no motion search")
}

// forwarded is the value of a --then-… flag. Setting it marks the second model's own flag as given.
type forwarded struct {
	pflag.Value
	target *pflag.Flag
}

func (f forwarded) Set(text string) error {
	f.target.Changed = true
	return f.Value.Set(text)
}

// Check finds usage errors before any file is read.
func (f *Task) Check() (err error) {
	f.thenFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.Second.Name == "" {
			err = fmt.Errorf("--then-%s needs --then", flag.Name)
		}
	})
	if f.TileOverlap != nil && !f.Tile {
		err = errors.New("--tile-overlap needs --tile")
	}
	if f.TrackConfig != (track.Config{}) && !f.Track {
		err = errors.New("--max-lost, --sure-score and --no-track-motion need --track")
	}
	if f.First.Name == "" {
		err = errors.New("--model needs a name")
	}
	f.Config, f.ThenConfig = f.First.Config, f.Second.Config
	return cmp.Or(err, f.Validate(), f.First.tensor.CheckOverrides(), f.Second.tensor.CheckOverrides())
}

// Open reads the models and the kernel of a task that has been checked. progress may be nil.
func (f *Task) Open(ctx context.Context, progress infer.Progress) (task vidinfer.Task, err error) {
	task = f.Task
	if f.kernelPath != "" {
		code, err := kernel.ReadSource(f.kernelPath)
		if err != nil {
			return task, fmt.Errorf("kernel: %w", err)
		}
		task.Kernel = &code
	}
	if task.Model, task.Config, err = f.First.open(ctx, progress); err != nil {
		return task, err
	}
	if f.Second.Name != "" {
		if task.Then, task.ThenConfig, err = f.Second.open(ctx, progress); err != nil {
			return task, err
		}
	}
	return task, nil
}

// Notes returns what a user should know of the loaded models.
func (f *Task) Notes(loaded vidinfer.Loaded) (notes []string) {
	for _, note := range loaded.Model.Notes {
		notes = append(notes, fmt.Sprintf("model %s: %s", f.First.Name, note))
	}
	for _, note := range loaded.Then.Notes {
		notes = append(notes, fmt.Sprintf("model %s: %s", f.Second.Name, note))
	}
	return notes
}

// NamedFiles returns the paths that the flags name, so that no output overwrites them.
func (f *Task) NamedFiles() []string {
	return []string{f.First.Name, f.First.labels, f.Second.Name, f.Second.labels, f.kernelPath}
}

// FilesRead returns the files that an open task's results depend on.
func (f *Task) FilesRead(task vidinfer.Task) []string {
	files := []string{f.First.labels, f.Second.labels, f.kernelPath}
	for _, model := range []*infer.Model{task.Model, task.Then} {
		if model != nil {
			files = append(files, model.Files...)
		}
	}
	return files
}
