package main

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/bench"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
)

// benchResult is the output of bench --json. Its stages are decoding alone, the second stage alone, and the whole job.
type benchResult struct {
	Inputs int            `json:"inputs"`
	Routes []source.Route `json:"routes"`
	Stages []bench.Speed  `json:"stages"`
	// Limit is the stage that is slowest by itself.
	Limit string `json:"limit"`
}

func benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "bench INPUT...", Short: "Measure the speed of each stage, and name the slowest", Args: needInputs,
		Example: `  vidinfer bench videos/ --size 640x640 --fit letterbox --dtype f16
  vidinfer bench videos/ --model yolox.onnx`,
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	in := addInputFlags(command.Flags(), "")
	tensor := options.AddTensor(command.Flags())
	measuresMotion := command.Flags().Bool("motion", false, "measure motion search in place of tensors")
	measuresShots := command.Flags().Bool("shots", false, "measure finding shots in place of tensors")
	search := options.AddSearch(command.Flags())
	model := options.AddTask(command.Flags(), tensor)
	command.MarkFlagsMutuallyExclusive("motion", "shots", "model")
	command.RunE = func(command *cobra.Command, args []string) error {
		measuresModel := command.Flags().Changed("model")
		spec, err := specOf(tensor)
		if measuresModel {
			err = checkTask(model)
		}
		if err != nil {
			return err
		}
		for _, name := range []string{"kernel", "tile", "tile-overlap"} {
			if !measuresModel && command.Flags().Changed(name) {
				return usageError{fmt.Errorf("--%s needs --model", name)}
			}
		}
		if err := search.Validate(); err != nil {
			return usageError{err}
		}
		inputs, err := in.inputs(args)
		if err != nil {
			return err
		}
		r, err := in.newReporter(command.Context(), inputs)
		if err != nil {
			return err
		}
		var stages []bench.Speed
		switch {
		case measuresModel:
			var task vidinfer.Task
			if task, err = openTask(command.Context(), model, r); err != nil {
				return r.close(err)
			}
			stages, err = bench.Infer(command.Context(), inputs, task, in.Config)
		case *measuresMotion:
			stages, err = bench.Motion(command.Context(), inputs, *search, in.Config)
		case *measuresShots:
			stages, err = bench.Shots(command.Context(), inputs, in.Config)
		default:
			stages, err = bench.Tensors(command.Context(), inputs, spec, in.Config)
		}
		if err != nil {
			return r.close(err)
		}
		result := benchResult{Inputs: r.succeeded, Stages: stages}
		result.Limit = result.slowest().Stage
		for _, name := range slices.Sorted(maps.Keys(r.routes)) {
			result.Routes = append(result.Routes, routeAsFlags(r.routes[name]))
		}
		if *asJSON {
			return r.close(printJSON(result))
		}
		return r.close(result.print(r.route(), model.Tile))
	}
	return command
}

func (r benchResult) print(route string, isTiled bool) error {
	var t table
	t.row(fmt.Sprintf("%d inputs by %s", r.Inputs, route))
	t.row("stage", "frames/s", "of decode", "whole run", "cores", "from host", "to host")
	for _, s := range r.Stages {
		t.row(s.Stage, formatRate(s.SteadyFPS), fmt.Sprintf("%.1f%%", 100*s.SteadyFPS/r.Stages[0].SteadyFPS),
			fmt.Sprintf("%d frames in %.2f s", s.Frames, s.Seconds), fmt.Sprintf("%.1f", s.Cores),
			fmt.Sprintf("%d MB", s.Uploaded/1e6), fmt.Sprintf("%d MB", s.Downloaded/1e6))
	}
	if err := t.print(); err != nil {
		return err
	}
	_, err := fmt.Println(r.verdict(isTiled))
	return err
}

// formatRate keeps the decimals of a slow stage, such as a model on tiles.
func formatRate(framesPerSecond float64) string {
	if framesPerSecond < 10 {
		return fmt.Sprintf("%.2f", framesPerSecond)
	}
	return fmt.Sprintf("%.0f", framesPerSecond)
}

// slowest returns the slower of the two stages that were measured alone.
func (r benchResult) slowest() bench.Speed {
	return slices.MinFunc(r.Stages[:2], func(a, b bench.Speed) int { return cmp.Compare(a.SteadyFPS, b.SteadyFPS) })
}

// advice says what would speed up a job that each stage limits.
var advice = map[string]string{
	"decode":  "fewer frames (--fps, --keyframes) or a hardware decoder would help",
	"convert": "a smaller --size or a faster --device would help",
	"search":  "--subpel integer, larger blocks or a faster --device would help",
	"detect":  "fewer frames (--fps) or a faster --device would help",
	"engine":  "--gate, --fps, --precision or a smaller model would help",
}

func (r benchResult) verdict(isTiled bool) string {
	help := advice[r.Limit]
	usesHardware := func(route source.Route) bool { return route.Decoder != source.Software }
	if r.Limit == "decode" && slices.ContainsFunc(r.Routes, usesHardware) {
		help = "fewer frames (--fps, --keyframes), more inputs at once or another GPU would help"
	}
	if r.Limit == "engine" && isTiled {
		help = "larger tiles, less --tile-overlap, " + help
	}
	whole := r.Stages[2]
	share := whole.SteadyFPS / r.slowest().SteadyFPS
	verdict := fmt.Sprintf("%s limits this job, which runs at %.0f%% of that stage's rate: %s", r.Limit, 100*share, help)
	coresAreBusy := whole.Cores > 0.8*float64(runtime.GOMAXPROCS(0))
	if share < 0.9 && coresAreBusy {
		verdict += "\nthe stages share the processor, and keep it busy: more cores would help too"
	}
	return verdict
}
