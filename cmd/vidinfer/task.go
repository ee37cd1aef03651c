package main

import (
	"context"
	"sync"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/internal/frontend/slowroute"
)

func checkTask(flags *options.Task) error {
	if err := flags.Check(); err != nil {
		return usageError{err}
	}
	return nil
}

// openTask reads the models. The task that it returns prints notes about them when they are first loaded.
func openTask(ctx context.Context, flags *options.Task, r *reporter) (vidinfer.Task, error) {
	var download downloadProgress
	defer download.clear()
	task, err := flags.Open(ctx, download.update)
	var first sync.Once
	task.OnLoad = func(loaded vidinfer.Loaded) {
		first.Do(func() { printNotes(flags, loaded, r) })
		r.progress.restart()
	}
	return task, err
}

func printNotes(flags *options.Task, loaded vidinfer.Loaded, r *reporter) {
	const advice = "see 'vidinfer devices', or --report for the reasons"
	for _, note := range slowroute.Notes(loaded, flags.Engine, slowroute.FindGPUs, advice) {
		r.note(note)
	}
	for _, note := range flags.Notes(loaded) {
		r.printf("%s", note)
	}
}
