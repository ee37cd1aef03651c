package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
)

type benchResult struct {
	Inputs int              `json:"inputs"`
	Route  string           `json:"route"`
	Stages []vidinfer.Speed `json:"stages"`
}

func benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bench INPUT...", Short: "Measure each stage, beside the decoder's own ceiling", Args: cobra.MinimumNArgs(1),
		Example: `  vidinfer bench videos/ --size 640x640 --fit letterbox --dtype f16
  vidinfer bench videos/ --model yolox.onnx`,
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	in := addInputFlags(command.Flags(), "")
	tensor := addSpecFlags(command.Flags())
	ofMotion := command.Flags().Bool("motion", false, "measure motion search, with the flags below, in place of tensors")
	search := addSearchFlags(command.Flags())
	model := addTaskFlags(command.Flags(), tensor)
	command.MarkFlagsMutuallyExclusive("motion", "model")
	command.RunE = func(command *cobra.Command, args []string) error {
		ofModel := command.Flags().Changed("model")
		spec, err := tensor.spec()
		if ofModel {
			err = model.check()
		}
		if err != nil {
			return err
		}
		if err := search.Validate(); err != nil {
			return wrongCall{err}
		}
		inputs, err := in.inputs(args)
		if err != nil {
			return err
		}
		t, err := in.track(inputs)
		if err != nil {
			return err
		}
		var stages []vidinfer.Speed
		switch {
		case ofModel:
			var task vidinfer.Task
			if task, err = model.open(command.Context(), t); err == nil {
				stages, err = vidinfer.BenchInfer(command.Context(), inputs, task, in.config)
			}
		case *ofMotion:
			stages, err = vidinfer.BenchMotion(command.Context(), inputs, *search, in.config)
		default:
			stages, err = vidinfer.Bench(command.Context(), inputs, spec, in.config)
		}
		if err != nil {
			return t.close(err)
		}
		result := benchResult{Inputs: t.worked, Route: t.route(), Stages: stages}
		if *asJSON {
			return t.close(printJSON(result))
		}
		return t.close(result.print())
	}
	return command
}

func (r benchResult) print() error {
	var t table
	t.row(fmt.Sprintf("%d inputs by %s", r.Inputs, r.Route))
	t.row("stage", "frames/s", "of decode", "whole run", "cores", "from host", "to host")
	for _, s := range r.Stages {
		t.row(s.Stage, fmt.Sprintf("%.0f", s.SteadyFPS), fmt.Sprintf("%.1f%%", 100*s.SteadyFPS/r.Stages[0].SteadyFPS),
			fmt.Sprintf("%d frames in %.2f s", s.Frames, s.Seconds), fmt.Sprintf("%.1f", s.Cores),
			fmt.Sprintf("%d MB", s.Uploaded/1e6), fmt.Sprintf("%d MB", s.Downloaded/1e6))
	}
	return t.print()
}
