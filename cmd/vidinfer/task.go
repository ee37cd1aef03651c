package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

// taskFlags are those of every command that runs a model.
type taskFlags struct {
	vidinfer.Task
	model, then *modelFlags
	thenFlags   *pflag.FlagSet
}

func addTaskFlags(flags *pflag.FlagSet, tensor *options.Tensor) *taskFlags {
	f := &taskFlags{thenFlags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f.model, f.then = addModelFlags(flags, tensor), addModelFlags(f.thenFlags, options.AddTensor(f.thenFlags))
	flags.StringVar(&f.model.name, "model", "", "the `MODEL`: an ONNX file, an OpenVINO .xml, a folder, or hf:OWNER/REPO[/FILE]")
	options.Word(flags, &f.Engine.Name, "engine", "auto", "auto, openvino or onnxruntime")
	options.Word(flags, &f.Engine.Device, "engine-device", "auto", "where the model runs: auto, cpu, gpu[:N] or npu")
	options.Word(flags, &f.Engine.Precision, "precision", infer.AutoPrecision, "auto, f32, f16 or bf16")
	options.Parsed(flags, &f.model.ClipLength, "clip", "T", options.Positive, "give a video model T frames at once (default: the model's)")
	options.Parsed(flags, &f.ClipStep, "clip-step", "N", options.Positive, "start a clip every N selected frames (default: T)")
	flags.BoolVar(&f.Track, "track", false, "give each object a number that lasts")
	flags.BoolVar(&f.Gate, "gate", false, "run the model only when motion calls for it, and move the boxes by the vectors between")
	options.Parsed(flags, &f.MaxAge, "max-age", "TIME", options.PositiveTime, fmt.Sprintf("the longest that --gate goes without the model (default %s)", track.DefaultMaxAge))
	flags.StringVar(&f.then.name, "then", "", "a second `MODEL`, for each box; it takes --then-head, --then-labels, --then-mean and so on")
	f.thenFlags.VisitAll(func(own *pflag.Flag) {
		flags.AddFlag(&pflag.Flag{Name: "then-" + own.Name, Value: forwarded{own.Value, f.thenFlags, own.Name}, NoOptDefVal: own.NoOptDefVal, Hidden: true})
	})
	return f
}

// forwarded is a flag that stands for one of another set.
type forwarded struct {
	pflag.Value
	set  *pflag.FlagSet
	name string
}

func (f forwarded) Set(text string) error {
	f.set.Lookup(f.name).Changed = true
	return f.Value.Set(text)
}

// check finds a wrong call before any file is read.
func (f *taskFlags) check() (err error) {
	f.thenFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && f.then.name == "" {
			err = fmt.Errorf("--then-%s needs --then", flag.Name)
		}
	})
	if f.model.name == "" {
		err = errors.New("--model needs a name")
	}
	f.Config, f.ThenConfig = f.model.Config, f.then.Config
	if err = cmp.Or(err, f.Validate(), f.model.tensor.CheckOverrides(), f.then.tensor.CheckOverrides()); err != nil {
		return wrongCall{err}
	}
	return nil
}

// open returns the task, which tells of what was chosen for it.
func (f *taskFlags) open(ctx context.Context, t *ledger) (task vidinfer.Task, err error) {
	task = f.Task
	if task.Model, task.Config, err = f.model.open(ctx); err == nil && f.then.name != "" {
		task.Then, task.ThenConfig, err = f.then.open(ctx)
	}
	told := false
	task.OnLoad = func(loaded vidinfer.Loaded) {
		if t.progress.restart(); told {
			return
		}
		told = true
		if len(loaded.Reasons) > 0 {
			t.tell("the model runs on %s %s (%s)", loaded.Engine, loaded.EngineDevice, strings.Join(loaded.Reasons, "; "))
		}
		for _, note := range loaded.Model.Notes {
			t.tell("model %s: %s", f.model.name, note)
		}
		for _, note := range loaded.Then.Notes {
			t.tell("model %s: %s", f.then.name, note)
		}
	}
	return task, err
}

// files are those that the task reads, so that no output overwrites them.
func (f *taskFlags) files() (files []source.Input) {
	for _, path := range []string{f.model.name, f.model.labels, f.then.name, f.then.labels} {
		files = append(files, source.Input{Path: path})
	}
	return files
}

// filesRead are those that an open task's results depend on.
func (f *taskFlags) filesRead(task vidinfer.Task) []string {
	files := []string{f.model.labels, f.then.labels}
	for _, model := range []*infer.Model{task.Model, task.Then} {
		if model != nil {
			files = append(files, model.Files...)
		}
	}
	return files
}
