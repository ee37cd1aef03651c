package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func inferCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "infer INPUT... --model MODEL", Short: "Run a model for detections, classes or raw outputs", Args: needInputs,
		Long: "Run a model for detections, classes or raw outputs.\n\n" + inputHelp + "\n" +
			"The model and its head decide the preprocessing. A flag under Preprocessing overrides their choice.",
		Example: `  vidinfer infer clip.mp4 --model yolov8n.onnx --classes person,car --track --annotate drawn.mp4
  vidinfer infer cameras/ --model yolox.onnx --labels coco.txt --gate -o results/
  vidinfer infer @cameras.txt --model yolov8n.onnx --events --line door=400,0,400,432 --snapshots events/
  vidinfer infer videos/ --model encoder.onnx --fps 1 -o embeddings.npy --index rows.jsonl`,
	}
	var output sink.InferenceConfig
	flags := command.Flags()
	flags.StringVarP(&output.Path, "output", "o", sink.Stdout,
		"write the results to `OUT`: a .jsonl, DIR/ for one file per input, or with --head raw an .npy or .safetensors")
	options.Word(flags, &output.Format, "format", "",
		"the output's format: jsonl, npy, safetensors or raw (default: from its name, or jsonl in a folder)")
	flags.StringVar(&output.Index, "index", "", "write a JSON line for each row of an .npy or .safetensors to `FILE`")
	flags.StringVar(&output.Video, "annotate", "",
		"draw the results into `OUT`: an .mp4, DIR/ for one file per input, NAME.m3u8 or rtsp://HOST/PATH")
	model := options.AddTask(flags, options.AddOverrides(flags))
	events := addEventFlags(flags)
	in := addInputFlags(flags, source.Weave)
	in.job.add(flags, true)
	cobra.CheckErr(command.MarkFlagRequired("model"))

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Inputs, err = in.inputs(args, output.Path, output.Video, events.snapshots, events.clips); err != nil {
			return err
		}
		output.Source = in.Config.Source // whether RTSP suits the inputs depends on --live
		if err := output.Validate(); err != nil {
			return usageError{err}
		}
		if err := events.check(output); err != nil {
			return err
		}
		model.Track = model.Track || events.IsOn
		checked := output
		in.checkOutputsFor = func(inputs []source.Input) error {
			checked.Inputs = inputs
			return checked.Validate()
		}
		if output.HoldsArrays() {
			if head := model.First.Head; head != infer.Auto && head != infer.Raw {
				return usageError{fmt.Errorf("%s holds what the head raw gives: write .jsonl for %s", output.Path, head)}
			}
			model.First.Head = infer.Raw
		}
		if err := checkTask(model); err != nil {
			return err
		}
		for _, path := range model.NamedFiles() {
			in.alsoRead = append(in.alsoRead, source.Input{Path: path})
		}
		r, err := in.startJob(command.Context(), output.Inputs, output.Path, output.Path, output.Index, output.Video)
		if err != nil {
			return err
		}
		task, err := openTask(command.Context(), model, r)
		if err != nil {
			return r.close(err)
		}
		if task.Kernel != nil && output.Path == sink.Stdout && printfCall.MatchString(task.Kernel.Text) {
			return r.close(errPrintfOnStdout)
		}
		output.Settings = settingsOf(command, model.FilesRead(task)...)
		output.Broker = in.job.broker
		if events.IsOn {
			return r.close(events.write(command.Context(), output, task, in.Config, r))
		}
		return r.close(writeInferences(command.Context(), output, task, in.Config, r))
	}
	return command
}

// checkOutputs reports whether the output's format can hold the model's outputs that were chosen.
func checkOutputs(output sink.InferenceConfig, task vidinfer.Task) error {
	chosen := slices.DeleteFunc(slices.Clone(task.Model.Outputs), func(p infer.Port) bool {
		return task.Config.Outputs != nil && !slices.Contains(task.Config.Outputs, p.Name)
	})
	if len(chosen) == 0 { // loading the model reports the unknown names
		return nil
	}
	if err := output.CheckOutputs(chosen); err != nil {
		return fmt.Errorf("model %s: %w", task.Model.Name, err)
	}
	return nil
}

func writeInferences(
	ctx context.Context, output sink.InferenceConfig, task vidinfer.Task, config vidinfer.Config, r *reporter,
) (err error) {
	if err := checkOutputs(output, task); err != nil {
		return err
	}
	output.Source, output.OnNote = config.Source, r.note
	out, err := sink.CreateInferences(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = r.closeOutputs(ctx, out, err) }()
	if err := r.setOutputs(out); err != nil {
		return err
	}

	onLoad := task.OnLoad
	task.OnLoad = func(loaded vidinfer.Loaded) {
		onLoad(loaded)
		if length := loaded.Model.Spec.ClipLength; length > 0 {
			r.progress.unit = "clips"
			r.progress.framesPerResult = cmp.Or(task.ClipStep, length)
		}
	}
	modelRuns := 0
	write := func(inference *infer.Inference) ([]interop.Stamp, error) {
		if inference.Inferred {
			modelRuns++
		}
		if output.Path == sink.Stdout && stdoutIsTerminal {
			r.progress.clear()
		}
		return []interop.Stamp{inference.Frame.Stamp}, out.Write(inference)
	}
	if err := consume(r, vidinfer.Infer(ctx, output.Inputs, task, config), write); err != nil {
		return err
	}
	r.summarizeModel(task, modelRuns)
	return nil
}
