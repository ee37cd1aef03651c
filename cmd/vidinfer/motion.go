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
		Use: "motion INPUT... [-o OUT.npz]", Short: "Find motion vectors, moving regions, camera motion and cuts", Args: needInputs,
		Example: `  vidinfer motion clip.mp4 > motion.jsonl
  vidinfer motion clip.mp4 -o vectors.npz --block 8
  vidinfer motion clip.mp4 --annotate drawn.mp4`,
	}
	output, flags := sink.MotionConfig{Lines: sink.Stdout}, command.Flags()
	flags.StringVarP(&output.Vectors, "output", "o", "", "write the vectors to `OUT`: an .npz, or DIR/ for a file an input")
	flags.StringVar(&output.Video, "annotate", "", "draw vectors and regions into `OUT`: an .mp4, or DIR/ for a file an input")
	search, in := options.AddSearch(flags), addInputFlags(flags, source.FirstField)
	in.job.add(flags, true)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Inputs, err = in.inputs(args, output.Vectors, output.Video); err != nil {
			return err
		}
		if strings.HasSuffix(output.Vectors, ".jsonl") {
			return wrongCall{fmt.Errorf("-o is for the vectors, as an .npz: the JSON lines go to standard output, so write > %s", output.Vectors)}
		}
		if err := cmp.Or(search.Validate(), output.Validate()); err != nil {
			return wrongCall{err}
		}
		t, err := in.start(command.Context(), output.Inputs, output.Vectors, output.Lines, output.Vectors, output.Video)
		if err != nil {
			return err
		}
		output.Settings, output.Broker = settingsOf(command), in.job.broker
		if err = writeMotion(command.Context(), output, *search, in.Config, t); err == nil {
			t.summarize("pairs")
		}
		return t.close(err)
	}
	return command
}

func writeMotion(ctx context.Context, output sink.MotionConfig, search motion.Config, config vidinfer.Config, t *ledger) (err error) {
	output.Block, output.Source, output.OnNote = search.Block, config.Source, t.note
	out, err := sink.CreateMotion(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = t.closeOutputs(ctx, out, err) }()
	if err := t.writeTo(out); err != nil {
		return err
	}
	return consume(t, vidinfer.Motion(ctx, output.Inputs, search, config), func(batch *vidinfer.MotionBatch) ([]interop.Stamp, error) {
		if output.Lines == sink.Stdout && resultsOnTerminal {
			t.progress.clear()
		}
		stamps := make([]interop.Stamp, len(batch.Pairs))
		for i, pair := range batch.Pairs {
			stamps[i] = pair.Current.Stamp
		}
		return stamps, out.Write(batch.Result, batch.Pairs)
	})
}
