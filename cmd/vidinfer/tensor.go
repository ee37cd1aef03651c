package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// printfCall passes over line comments.
var printfCall = regexp.MustCompile(`(?m)^(?:[^/\n]|/[^/\n])*\bprintf\s*\(`)

func tensorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "tensor INPUT... -o OUT", Short: "Turn frames into tensors", Args: needInputs,
		Long: "Turn frames into tensors.\n\nAn INPUT is a video, an image, a folder, a URL, a camera, - for standard input, or @LIST.",
		Example: `  vidinfer tensor clip.mp4 -o clip.npy --size 640x640 --fit letterbox --dtype f16
  vidinfer tensor videos/ -o tensors/ --count 8 --size 224x224 --fit crop --index index.jsonl
  vidinfer tensor clip.mp4 -o sheet.png --keyframes
  vidinfer tensor clip.mp4 -o sharp.npy --kernel samples/convolve/sharpen.cl`,
	}
	var output sink.TensorConfig
	flags := command.Flags()
	flags.StringVarP(&output.Path, "output", "o", "", "`OUT`: .npy, .safetensors, .png, - for raw bytes, or DIR/ for a file an input")
	options.Word(flags, &output.Format, "format", "", "npy, safetensors, png or raw (default: by the output's name; npy in a folder)")
	flags.StringVar(&output.Index, "index", "", "write a JSON line for each frame to `FILE`")
	in := addInputFlags(flags, source.Weave)
	tensor := options.AddTensor(flags)
	kernelPath := flags.String("kernel", "", "run the OpenCL kernel in `FILE.cl` on each tensor; --device auto is then opencl")
	in.job.add(flags, false)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Path == "" {
			return wrongCall{errors.New("give an output, such as -o out.npy")}
		}
		spec, err := specOf(tensor)
		if err != nil {
			return err
		}
		output.Spec = spec
		if output.Inputs, err = in.inputs(args, output.Path); err != nil {
			return err
		}
		var transform kernel.Source
		if flags.Changed("kernel") {
			if transform, err = kernel.ReadSource(*kernelPath); err != nil {
				return fmt.Errorf("--kernel: %w", err)
			}
			if output.Spec.DType, output.Reshaped, err = transform.TransformOutput(spec); err != nil {
				return err
			}
			if output.Path == sink.Stdout && printfCall.MatchString(transform.Text) {
				return wrongCall{errors.New("the kernel calls printf, whose text would mix with the tensors on standard output: write to a file")}
			}
			in.alsoRead = append(in.alsoRead, source.Input{Path: *kernelPath})
		}
		if err := output.Validate(); err != nil {
			return wrongCall{err}
		}
		output.Settings, output.Source = settingsOf(command, *kernelPath), in.Config.Source
		ctx := command.Context()
		t, err := in.start(ctx, output.Inputs, output.Path, output.Path, output.Index)
		if err != nil {
			return err
		}
		if spec.Scale == nil && slices.ContainsFunc(spec.Mean, func(mean float64) bool { return mean > 1 }) {
			t.tell("warning: --mean is above 1, and levels run from 0 to 1: for a mean out of 255, add --scale 255")
		}
		batches := vidinfer.Tensors(ctx, output.Inputs, spec, in.Config)
		if flags.Changed("kernel") {
			batches = vidinfer.KernelTensors(ctx, output.Inputs, spec, transform, in.Config)
		}
		if err = writeTensors(ctx, output, batches, t); err == nil {
			t.summarize("frames")
		}
		return t.close(err)
	}
	return command
}

func writeTensors(ctx context.Context, output sink.TensorConfig, batches iter.Seq2[*vidinfer.Batch, error], t *ledger) (err error) {
	output.OnNote = t.note
	out, err := sink.CreateTensors(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = t.closeOutputs(ctx, out, err) }()
	if err := t.writeTo(out); err != nil {
		return err
	}
	return consume(t, batches, func(batch *vidinfer.Batch) ([]interop.Stamp, error) {
		stamps := batch.Stamps()
		return stamps, out.Write(batch.Tensor, stamps)
	})
}
