package main

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/internal/frontend/slowroute"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// inferRequest is what the call "infer" takes beside its flags.
type inferRequest struct {
	// Engines has the value of each environment variable that names a library's place.
	Engines map[string][]byte `json:"engines"`
	// Labels and ThenLabels are names that were given as a list, and not as a file.
	Labels     []string `json:"labels"`
	ThenLabels []string `json:"then_labels"`
}

// inference is the state of the call "infer".
type inference struct {
	flags  *options.Task
	events *options.Events
	task   vidinfer.Task
	// loaded is set before the first result.
	loaded vidinfer.Loaded
}

func addInferFlags(j *job, flags *pflag.FlagSet) (check func() error) {
	task, events := options.AddTask(flags, options.AddOverrides(flags)), options.AddEvents(flags)
	j.inference = &inference{flags: task, events: events}
	return func() error {
		task.Track = task.Track || events.IsOn
		task.First.Labels, task.Second.Labels = j.Infer.Labels, j.Infer.ThenLabels
		if task.Second.Labels != nil && task.Second.Name == "" {
			return errors.New("--then-labels needs --then")
		}
		return cmp.Or(events.Check(), task.Check())
	}
}

// openModels opens no device. The job does that itself, since the engine decides which device it can read in place.
func openModels(c *call, j *job) (err error) {
	locateEngines(j.Infer.Engines)
	j.inference.task, err = j.inference.flags.Open(c.ctx, nil)
	return err
}

// infer emits an event of the kind "loaded" once an engine has loaded the models, and then the results.
func (c *call) infer(j *job) error {
	in := j.inference
	var first sync.Once
	in.task.OnLoad = func(loaded vidinfer.Loaded) {
		first.Do(func() {
			in.loaded = loaded
			for _, note := range in.notes() {
				c.emit(event{Kind: "warning", Message: note})
			}
			c.emit(event{Kind: "loaded"})
		})
	}
	if in.events.IsOn {
		return c.inferWithEvents(j)
	}
	return forward(c, vidinfer.Infer(c.ctx, j.inputs, in.task, j.Config), func(found *infer.Inference) (event, error) {
		return in.resultOf(found).event()
	})
}

// notes are those that the command prints.
func (in *inference) notes() []string {
	notes := slowroute.Notes(in.loaded, in.task.Engine, slowroute.FindGPUs, strings.Join(in.loaded.Reasons, "; "))
	return append(notes, in.flags.Notes(in.loaded)...)
}
