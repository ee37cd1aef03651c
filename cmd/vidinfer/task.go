package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/track"
)

// taskFlags are the flags of every command that runs a model.
type taskFlags struct {
	vidinfer.Task
	model, then *modelFlags
	kernelPath  string
	// thenFlags holds the second model's flags, under their names without the prefix.
	thenFlags *pflag.FlagSet
}

func addTaskFlags(flags *pflag.FlagSet, tensor *options.Tensor) *taskFlags {
	f := &taskFlags{thenFlags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.model = addModelFlags(flags, tensor)
	f.then = addModelFlags(f.thenFlags, options.AddTensor(f.thenFlags))
	flags.StringVar(&f.model.name, "model", "",
		"the `MODEL` to run: an ONNX file, an OpenVINO .xml, a folder, or hf:OWNER/REPO[@REVISION][/FILE]")
	options.Word(flags, &f.Engine.Name, "engine", "auto", "what runs the model: auto, openvino or onnxruntime")
	options.Word(flags, &f.Engine.Device, "engine-device", "auto", "where the model runs: auto, cpu, gpu[:N] or npu")
	options.NumberType(flags, &f.Engine.Precision, "precision", infer.AutoPrecision,
		"the precision that the model runs in: auto, f32, f16 or bf16")
	options.Parsed(flags, &f.model.ClipLength, "clip", "T", options.Positive,
		"give a video model T frames at once (default: the model's)")
	options.Parsed(flags, &f.ClipStep, "clip-step", "N", options.Positive,
		"start a clip every N selected frames (default: T)")
	addTileFlags(flags, &f.Task)
	addTrackFlags(flags, &f.Task)
	flags.BoolVar(&f.Gate, "gate", false,
		"run the model only when motion calls for it; on the other frames, motion vectors move the boxes")
	options.Parsed(flags, &f.MaxAge, "max-age", "TIME", options.PositiveTime,
		fmt.Sprintf("with --gate: run the model at least this often (default %s)", track.DefaultMaxAge))
	flags.StringVar(&f.kernelPath, "kernel", "",
		"run the OpenCL kernel in `FILE.cl` on the model's input; --device auto then means opencl")
	flags.StringVar(&f.then.name, "then", "",
		"run a second `MODEL` on each box; set it up with --then-head, --then-labels, --then-mean and so on")
	f.thenFlags.VisitAll(func(flag *pflag.Flag) {
		value := forwarded{flag.Value, flag}
		flags.AddFlag(&pflag.Flag{Name: "then-" + flag.Name, Value: value, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
	})
	return f
}

func addTrackFlags(flags *pflag.FlagSet, task *vidinfer.Task) {
	config := &task.TrackConfig
	flags.BoolVar(&task.Track, "track", false, "give each object a number that it keeps from frame to frame")
	options.Parsed(flags, &config.MaxLost, "max-lost", "TIME", options.PositiveTime,
		fmt.Sprintf("with --track: look for a lost object this long (default %s)", track.DefaultMaxLost))
	options.Parsed(flags, &config.SureScore, "sure-score", "F", parseOptionalNumber,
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

// check finds usage errors before any file is read.
func (f *taskFlags) check() (err error) {
	f.thenFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.then.name == "" {
			err = fmt.Errorf("--then-%s needs --then", flag.Name)
		}
	})
	if f.TileOverlap != nil && !f.Tile {
		err = errors.New("--tile-overlap needs --tile")
	}
	if f.TrackConfig != (track.Config{}) && !f.Track {
		err = errors.New("--max-lost, --sure-score and --no-track-motion need --track")
	}
	if f.model.name == "" {
		err = errors.New("--model needs a name")
	}
	f.Config, f.ThenConfig = f.model.Config, f.then.Config
	err = cmp.Or(err, f.Validate(), f.model.tensor.CheckOverrides(), f.then.tensor.CheckOverrides())
	if err != nil {
		return usageError{err}
	}
	return nil
}

// open reads the models. The task that it returns prints notes about them when they are first loaded.
func (f *taskFlags) open(ctx context.Context, r *reporter) (task vidinfer.Task, err error) {
	task = f.Task
	if f.kernelPath != "" {
		code, err := kernel.ReadSource(f.kernelPath)
		if err != nil {
			return task, fmt.Errorf("--kernel: %w", err)
		}
		task.Kernel = &code
	}
	if task.Model, task.Config, err = f.model.open(ctx); err != nil {
		return task, err
	}
	if f.then.name != "" {
		if task.Then, task.ThenConfig, err = f.then.open(ctx); err != nil {
			return task, err
		}
	}
	var first sync.Once
	task.OnLoad = func(loaded vidinfer.Loaded) {
		first.Do(func() { f.printNotes(loaded, r) })
		r.progress.restart()
	}
	return task, nil
}

func (f *taskFlags) printNotes(loaded vidinfer.Loaded, r *reporter) {
	for _, note := range slowRouteNotes(loaded, f.Engine, findGPUs) {
		r.note(note)
	}
	for _, note := range loaded.Model.Notes {
		r.printf("model %s: %s", f.model.name, note)
	}
	for _, note := range loaded.Then.Notes {
		r.printf("model %s: %s", f.then.name, note)
	}
}

// files returns the paths that the flags name, so that no output overwrites them.
func (f *taskFlags) files() (files []source.Input) {
	for _, path := range []string{f.model.name, f.model.labels, f.then.name, f.then.labels, f.kernelPath} {
		files = append(files, source.Input{Path: path})
	}
	return files
}

// filesRead returns the files that an open task's results depend on.
func (f *taskFlags) filesRead(task vidinfer.Task) []string {
	files := []string{f.model.labels, f.then.labels, f.kernelPath}
	for _, model := range []*infer.Model{task.Model, task.Then} {
		if model != nil {
			files = append(files, model.Files...)
		}
	}
	return files
}
