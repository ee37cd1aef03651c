package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func motionCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "motion INPUT... [-o OUT.npz]", Args: needInputs,
		Short: "Find motion vectors, moving regions, camera motion and cuts",
		Example: `  vidinfer motion clip.mp4 > motion.jsonl
  vidinfer motion clip.mp4 -o vectors.npz --block 8
  vidinfer motion clip.mp4 --annotate drawn.mp4`,
	}
	output := sink.MotionConfig{Lines: sink.Stdout}
	flags := command.Flags()
	flags.StringVarP(&output.Vectors, "output", "o", "",
		"write the vectors to `OUT`: an .npz, or DIR/ for one file per input")
	flags.StringVar(&output.Video, "annotate", "",
		"draw the vectors and regions into `OUT`: an .mp4, or DIR/ for one file per input")
	search := options.AddSearch(flags)
	in := addInputFlags(flags, source.FirstField)
	in.job.add(flags, true)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Inputs, err = in.inputs(args, output.Vectors, output.Video); err != nil {
			return err
		}
		if strings.HasSuffix(output.Vectors, ".jsonl") {
			const advice = "-o is for the vectors, as an .npz: the JSON lines go to standard output, so write > %s"
			return usageError{fmt.Errorf(advice, output.Vectors)}
		}
		output.Source = in.Config.Source // whether RTSP suits the inputs depends on --live
		if err := cmp.Or(search.Validate(), output.Validate()); err != nil {
			return usageError{err}
		}
		checked := output
		in.checkOutputsFor = func(inputs []source.Input) error {
			checked.Inputs = inputs
			return checked.Validate()
		}
		r, err := in.startJob(command.Context(), output.Inputs, output.Vectors, output.Lines, output.Vectors, output.Video)
		if err != nil {
			return err
		}
		output.Settings = settingsOf(command)
		output.Broker = in.job.broker
		r.progress.unit = "pairs"
		err = writeMotion(command.Context(), output, *search, in.Config, r)
		if err == nil {
			r.summarize()
		}
		return r.close(err)
	}
	return command
}

func writeMotion(
	ctx context.Context, output sink.MotionConfig, search motion.Config, config vidinfer.Config, r *reporter,
) (err error) {
	output.Block, output.Source, output.OnNote = search.Block, config.Source, r.note
	out, err := sink.CreateMotion(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = r.closeOutputs(ctx, out, err) }()
	if err := r.setOutputs(out); err != nil {
		return err
	}
	batches := vidinfer.Motion(ctx, output.Inputs, search, config)
	return consume(r, batches, func(batch *vidinfer.MotionBatch) ([]interop.Stamp, error) {
		if output.Lines == sink.Stdout && stdoutIsTerminal {
			r.progress.clear()
		}
		stamps := make([]interop.Stamp, len(batch.Pairs))
		for i, pair := range batch.Pairs {
			stamps[i] = pair.Current.Stamp
		}
		return stamps, out.Write(batch.Result, batch.Pairs)
	})
}
