package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
		Long: "Run a model for detections, classes or raw outputs.\n\n" +
			"The model and its head decide the preprocessing. The flags from --size on override that, where they are given.",
		Example: `  vidinfer infer clip.mp4 --model yolov8n.onnx --classes person,car --track --annotate drawn.mp4
  vidinfer infer cameras/ --model yolox.onnx --labels coco.txt --gate -o results/
  vidinfer infer videos/ --model encoder.onnx --fps 1 -o embeddings.npy --index rows.jsonl`,
	}
	var output sink.InferenceConfig
	flags := command.Flags()
	flags.StringVarP(&output.Path, "output", "o", sink.Stdout, "`OUT`: .jsonl or DIR/; for the head raw also .npy or .safetensors")
	options.Word(flags, &output.Format, "format", "", "jsonl, npy, safetensors or raw (default: by the output's name; jsonl in a folder)")
	flags.StringVar(&output.Index, "index", "", "write a JSON line for each row of an .npy or .safetensors to `FILE`")
	flags.StringVar(&output.Video, "annotate", "", "draw the results into `OUT`: an .mp4, or DIR/ for a file an input")
	tensorFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	tensorFlags.SortFlags = false
	model, in := addTaskFlags(flags, options.AddTensor(tensorFlags)), addInputFlags(flags, source.Weave)
	tensorFlags.VisitAll(func(flag *pflag.Flag) {
		// Their defaults are the model's.
		flag.Usage, _, _ = strings.Cut(flag.Usage, " (default")
		flag.DefValue = map[string]string{"bool": "false", "uint8": "0"}[flag.Value.Type()]
		flags.AddFlag(flag)
	})
	in.job.add(flags, true)
	cobra.CheckErr(command.MarkFlagRequired("model"))

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Inputs, err = in.inputs(args, output.Path, output.Video); err != nil {
			return err
		}
		if err := output.Validate(); err != nil {
			return wrongCall{err}
		}
		if head := &model.model.Head; output.HoldsArrays() && *head == infer.Auto {
			*head = infer.Raw
		} else if output.HoldsArrays() && *head != infer.Raw {
			return wrongCall{fmt.Errorf("%s holds what the head raw gives: write .jsonl for %s", output.Path, *head)}
		}
		if err := model.check(); err != nil {
			return err
		}
		in.alsoRead = append(in.alsoRead, model.files()...)
		t, err := in.start(command.Context(), output.Inputs, output.Path, output.Path, output.Index, output.Video)
		if err != nil {
			return err
		}
		task, err := model.open(command.Context(), t)
		if err == nil {
			output.Settings, output.Broker = settingsOf(command, model.filesRead(task)...), in.job.broker
			err = writeInferences(command.Context(), output, task, in.Config, t)
		}
		return t.close(err)
	}
	return command
}

func writeInferences(ctx context.Context, output sink.InferenceConfig, task vidinfer.Task, config vidinfer.Config, t *ledger) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(task.Model.Outputs), func(p infer.Port) bool {
		return task.Config.Outputs != nil && !slices.Contains(task.Config.Outputs, p.Name)
	})
	if err := output.CheckOutputs(chosen); err != nil && len(chosen) > 0 { // an unknown name is the loader's to report
		return fmt.Errorf("model %s: %w", task.Model.Name, err)
	}
	output.Source, output.OnNote = config.Source, t.note
	out, err := sink.CreateInferences(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = t.closeOutputs(ctx, out, err) }()
	if err := t.writeTo(out); err != nil {
		return err
	}

	tell, unit, runs := task.OnLoad, "frames", 0
	task.OnLoad = func(loaded vidinfer.Loaded) {
		tell(loaded)
		if loaded.Model.Spec.ClipLength > 0 {
			unit = "clips"
		}
	}
	err = consume(t, vidinfer.Infer(ctx, output.Inputs, task, config), func(inference *infer.Inference) ([]interop.Stamp, error) {
		if inference.Inferred {
			runs++
		}
		if output.Path == sink.Stdout && resultsOnTerminal {
			t.progress.clear()
		}
		return []interop.Stamp{inference.Frame.Stamp}, out.Write(inference)
	})
	if err == nil {
		t.summarize(unit)
	}
	if err == nil && task.Gate && runs > 0 {
		t.tell("the model ran on %d of them", runs)
	}
	return err
}
