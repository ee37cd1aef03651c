package main

import (
	"cmp"
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/shots"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func shotsCommand() *cobra.Command {
	const summary = "Split videos into shots, at cuts, dissolves and fades"
	command := &cobra.Command{
		Use: "shots INPUT... [-o OUT.jsonl]", Args: needInputs,
		Short: summary, Long: summary + ".\n\n" + inputHelp,
		Example: `  vidinfer shots film.mp4 > shots.jsonl
  vidinfer shots videos/ -o shots/ --pictures shots/ --resume`,
	}
	var output sink.ShotConfig
	flags := command.Flags()
	flags.StringVarP(&output.Path, "output", "o", sink.Stdout,
		"write a JSON line for each shot to `OUT`: a .jsonl, - for standard output, or DIR/ for one file per input")
	flags.StringVar(&output.Pictures, "pictures", "",
		"write a JPEG of each shot to `OUT`: DIR/, or for one input a name such as shot_%06d.jpg")
	in := addInputFlags(flags, source.FirstField)
	in.job.add(flags, true)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if output.Inputs, err = in.inputs(args, output.Path, output.Pictures); err != nil {
			return err
		}
		if err := output.Validate(); err != nil {
			return usageError{err}
		}
		r, err := in.startJob(command.Context(), output.Inputs, output.Path, output.Path, output.Pictures)
		if err != nil {
			return err
		}
		output.Settings = settingsOf(command)
		output.Broker = in.job.broker
		err = writeShots(command.Context(), output, in.Config, r)
		if err == nil {
			r.summarize()
		}
		return r.close(err)
	}
	return command
}

// shotNews is a shot, or else the stamp of a frame that has been read. Shots are too rare to show a job's progress.
type shotNews struct {
	shot  *shots.Shot
	stamp interop.Stamp
}

func shotsAndStamps(options vidinfer.ShotOptions) vidinfer.Graph[*shotNews] {
	ofShot := func(_ context.Context, shot *shots.Shot) (*shotNews, error) { return &shotNews{shot: shot}, nil }
	ofFrame := func(_ context.Context, frame *interop.Frame) (*shotNews, error) {
		defer frame.Release()
		return &shotNews{stamp: frame.Stamp}, nil
	}
	return func(job *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[*shotNews] {
		branches := pipeline.FanOut(frames, 2, (*interop.Frame).Retain)
		return pipeline.Merge(pipeline.Map(job.Shots(branches[0], options), 1, ofShot), pipeline.Map(branches[1], 1, ofFrame))
	}
}

func writeShots(ctx context.Context, output sink.ShotConfig, config vidinfer.Config, r *reporter) (err error) {
	output.Source, output.OnNote = config.Source, r.note
	out, err := sink.CreateShots(ctx, output)
	if err != nil {
		return err
	}
	defer func() { err = r.closeOutputs(ctx, out, err) }()
	if err := r.setOutputs(out); err != nil {
		return err
	}

	var mu sync.Mutex
	var cutShort []*shots.Shot
	options := vidinfer.ShotOptions{Pictures: output.Pictures != "", OnStop: func(shot *shots.Shot) {
		mu.Lock()
		defer mu.Unlock()
		cutShort = append(cutShort, shot)
	}}
	results := vidinfer.Run(ctx, output.Inputs, config, shotsAndStamps(options))
	err = consume(r, results, func(news *shotNews) ([]interop.Stamp, error) {
		if news.shot == nil {
			return []interop.Stamp{news.stamp}, nil
		}
		if output.Path == sink.Stdout && stdoutIsTerminal {
			r.progress.clear()
		}
		return nil, out.Write(news.shot)
	})
	for _, shot := range cutShort {
		err = cmp.Or(err, out.Write(shot))
	}
	return err
}
