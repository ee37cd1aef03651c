package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/base/parse"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
)

const defaultClipMargin = 5 * time.Second

// eventFlags are the flags of infer --events.
type eventFlags struct {
	*options.Events
	flags            *pflag.FlagSet
	snapshots, clips string
	// around holds the times before and after an event that its clip shows.
	around [2]time.Duration
}

func addEventFlags(flags *pflag.FlagSet) *eventFlags {
	f := &eventFlags{Events: options.AddEvents(flags), flags: flags}
	f.around = [2]time.Duration{defaultClipMargin, defaultClipMargin}
	flags.StringVar(&f.snapshots, "snapshots", "", "write a JPEG of each event under `DIR`")
	flags.StringVar(&f.clips, "clips", "", "write a clip of each event under `DIR`, without encoding")
	options.Parsed(flags, &f.around, "around", "BEFORE[,AFTER]", parseAround,
		fmt.Sprintf("with --clips: the time that a clip shows before and after its event (default %s)", defaultClipMargin))
	return f
}

func parseAround(text string) (around [2]time.Duration, err error) {
	before, after, hasBoth := strings.Cut(text, ",")
	if !hasBoth {
		after = before
	}
	if around[0], err = parse.Time(before); err != nil {
		return around, err
	}
	around[1], err = parse.Time(after)
	return around, err
}

// check finds usage errors, and reads the lines and zones.
func (f *eventFlags) check(output sink.InferenceConfig) (err error) {
	if err := f.Check(); err != nil {
		return usageError{err}
	}
	for _, name := range []string{"snapshots", "clips"} {
		if f.flags.Changed(name) && !f.IsOn {
			return usageError{fmt.Errorf("--%s needs --events", name)}
		}
	}
	switch {
	case f.flags.Changed("around") && f.clips == "":
		err = errors.New("--around needs --clips")
	case f.flags.Changed("snapshots") && f.snapshots == "", f.flags.Changed("clips") && f.clips == "":
		err = errors.New("--snapshots and --clips need the name of a folder")
	case f.IsOn:
		err = f.sinkConfig(output).Validate()
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

func (f *eventFlags) sinkConfig(output sink.InferenceConfig) sink.EventConfig {
	return sink.EventConfig{
		InferenceConfig: output, Snapshots: f.snapshots, Clips: f.clips, Before: f.around[0], After: f.around[1],
	}
}

func (f *eventFlags) write(
	ctx context.Context, output sink.InferenceConfig, task vidinfer.Task, config vidinfer.Config, r *reporter,
) (err error) {
	output.Source, output.OnNote = config.Source, r.note
	files, err := sink.CreateEvents(ctx, f.sinkConfig(output))
	if err != nil {
		return err
	}
	out := &eventOutput{Events: files, progress: r.progress}
	out.sharesTerminal = output.Path == sink.Stdout && stdoutIsTerminal
	defer func() { err = r.closeOutputs(ctx, out, err) }()
	if err := r.setOutputs(out); err != nil {
		return err
	}
	config.Source.Recorder = out.Recorder()

	graph := func(job *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.InferenceStream {
		return job.Events(job.Infer(frames, task), f.Config(task), out)
	}
	modelRuns := 0
	count := func(inference *infer.Inference) ([]interop.Stamp, error) {
		if inference.Inferred {
			modelRuns++
		}
		return []interop.Stamp{inference.Frame.Stamp}, nil
	}
	if err := consume(r, vidinfer.Run(ctx, output.Inputs, config, graph), count); err != nil {
		return err
	}
	r.summarizeModel(task, modelRuns)
	if r.succeeded > 0 {
		r.printf("events: %d", out.count.Load())
	}
	return nil
}

// eventOutput counts the events on their way to a sink, and words their errors for the command's users.
type eventOutput struct {
	*sink.Events
	progress       *progress
	sharesTerminal bool
	count          atomic.Int64
}

func (o *eventOutput) WriteEvent(event events.Event) error { return o.WriteEventFrame(event, nil, nil) }

func (o *eventOutput) WriteEventFrame(event events.Event, device *interop.Device, frame *interop.Frame) error {
	if o.sharesTerminal {
		o.progress.clear()
	}
	o.count.Add(1)
	event.Error = asFlags(event.Error)
	return o.Events.WriteEventFrame(event, device, frame)
}
