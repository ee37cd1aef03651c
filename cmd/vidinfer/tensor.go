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

// printfCall matches a call of printf that is not in a line comment.
var printfCall = regexp.MustCompile(`(?m)^(?:[^/\n]|/[^/\n])*\bprintf\s*\(`)

var errPrintfOnStdout = usageError{errors.New(
	"the kernel calls printf, whose text would mix with the results on standard output: write to a file")}

var errKernelOnClips = usageError{errors.New(
	"--kernel runs on batches of frames, and this layout or processor makes a clip of each input")}

func tensorCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "tensor INPUT... -o OUT", Short: "Turn frames into tensors", Args: needInputs,
		Long: "Turn frames into tensors.\n\n" + inputHelp,
		Example: `  vidinfer tensor clip.mp4 -o clip.npy --size 640x640 --fit letterbox --dtype f16
  vidinfer tensor videos/ -o tensors/ --count 8 --size 224x224 --fit crop --index index.jsonl
  vidinfer tensor videos/ -o inputs/ --processor hf:HuggingFaceTB/SmolVLM2-256M-Video-Instruct
  vidinfer tensor clip.mp4 -o sheet.png --keyframes
  vidinfer tensor clip.mp4 -o frames/f_%06d.jpg --fps 1
  vidinfer tensor clip.mp4 -o sharp.npy --kernel samples/convolve/sharpen.cl`,
	}
	var output sink.TensorConfig
	flags := command.Flags()
	flags.StringVarP(&output.Path, "output", "o", "",
		"write the tensors to `OUT`: an .npy, .safetensors or .png, - for raw bytes, DIR/ for one file per input, "+
			"or a name such as f_%06d.png or .jpg for a picture of each frame")
	options.Word(flags, &output.Format, "format", "",
		"the output's format: npy, safetensors, png (a contact sheet), raw, or jpg or png-frames (a picture of each frame) "+
			"(default: from its name, or npy in a folder)")
	flags.StringVar(&output.Index, "index", "", "write a JSON line for each frame to `FILE`")
	in := addInputFlags(flags, source.Weave)
	processorFlags := options.AddProcessor(flags)
	kernelPath := flags.String("kernel", "",
		"run the OpenCL kernel in `FILE.cl` on each tensor; --device auto then means opencl")
	in.job.add(flags, false)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Path == "" {
			return usageError{errors.New("give an output, such as -o out.npy")}
		}
		if err := processorFlags.Check(); err != nil {
			return usageError{err}
		}
		ctx := command.Context()
		processor, err := processorFlags.Load(ctx)
		if err != nil {
			return err
		}
		spec := processor.Spec
		output.Spec = spec
		if output.Inputs, err = in.inputs(args, output.Path); err != nil {
			return err
		}
		for _, path := range processor.Files {
			in.alsoRead = append(in.alsoRead, source.Input{Path: path})
		}
		var transform kernel.Source
		if flags.Changed("kernel") {
			if processor.TakesClips() {
				return errKernelOnClips
			}
			if transform, err = readKernel(*kernelPath, &output); err != nil {
				return err
			}
			in.alsoRead = append(in.alsoRead, source.Input{Path: *kernelPath})
		}
		if err := output.Validate(); err != nil {
			return usageError{err}
		}
		output.Settings = settingsOf(command, append(processor.Files, *kernelPath)...)
		output.Source = in.Config.Source
		checked := output
		in.checkOutputsFor = func(inputs []source.Input) error {
			checked.Inputs = inputs
			return checked.Validate()
		}
		r, err := in.startJob(ctx, output.Inputs, output.Path, output.Path, output.Index)
		if err != nil {
			return err
		}
		if spec.Scale == nil && slices.ContainsFunc(spec.Mean, func(mean float64) bool { return mean > 1 }) {
			r.printf("warning: --mean is above 1, and levels run from 0 to 1: for a mean out of 255, add --scale 255")
		}
		batches := vidinfer.Process(ctx, output.Inputs, processor, in.Config)
		if flags.Changed("kernel") {
			batches = vidinfer.KernelTensors(ctx, output.Inputs, spec, transform, in.Config)
		}
		err = writeTensors(ctx, output, batches, r)
		if err == nil {
			r.summarize()
		}
		return r.close(err)
	}
	return command
}

// readKernel reads the user's kernel, and changes the output to describe what the kernel writes.
func readKernel(path string, output *sink.TensorConfig) (kernel.Source, error) {
	transform, err := kernel.ReadSource(path)
	if err != nil {
		return transform, fmt.Errorf("--kernel: %w", err)
	}
	if output.Spec.DType, output.Reshaped, err = transform.TransformOutput(output.Spec); err != nil {
		return transform, err
	}
	if output.Path == sink.Stdout && printfCall.MatchString(transform.Text) {
		return transform, errPrintfOnStdout
	}
	return transform, nil
}

func writeTensors(
	ctx context.Context, output sink.TensorConfig, batches iter.Seq2[*vidinfer.Batch, error], r *reporter,
) (err error) {
	output.OnNote = r.note
	out, err := sink.CreateTensors(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = r.closeOutputs(ctx, out, err) }()
	if err := r.setOutputs(out); err != nil {
		return err
	}
	return consume(r, batches, func(batch *vidinfer.Batch) ([]interop.Stamp, error) {
		if grid := batch.Grid; grid != nil && output.Index == "" {
			r.printf("%s: the grid is %d,%d,%d", batch.Rows[0].Source, grid.Size[0], grid.Size[1], grid.Size[2])
		}
		return batch.Stamps(), vidinfer.TensorSink(out).Write(batch)
	})
}
