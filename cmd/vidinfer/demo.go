package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/demo"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func demoCommand() *cobra.Command {
	command := &cobra.Command{Use: "demo", Short: "Run the whole pipeline on a generated clip, and leave a picture", Args: cobra.NoArgs}
	folder := command.Flags().StringP("output", "o", "demo", "the `FOLDER` for the clip and the picture")
	var in inputFlags
	addRouteFlags(command.Flags(), &in.config)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := in.config.Validate(); err != nil {
			return wrongCall{err}
		}
		return runDemo(command.Context(), *folder, in)
	}
	return command
}

func runDemo(ctx context.Context, folder string, in inputFlags) error {
	clip, picture := filepath.Join(folder, "clip.mp4"), filepath.Join(folder, "tensors.png")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Generating", clip)
	if err := demo.WriteClip(ctx, clip); err != nil {
		return fmt.Errorf("writing %s: %w", clip, err)
	}
	inputs := []source.Input{{Path: clip}}
	spec := convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, Pad: 114, DType: interop.F16}
	stages, err := vidinfer.Bench(ctx, inputs, spec, in.config)
	if err != nil {
		return err
	}

	in.config.Source.Count = 4
	t, err := in.track(inputs)
	if err != nil {
		return err
	}
	if err := t.close(writeTensors(ctx, sink.TensorConfig{Path: picture, Spec: spec, Inputs: inputs}, in.config, t)); err != nil {
		return err
	}
	var out table
	out.row("job", fmt.Sprintf("%d frames of %dx%d video to 640x640 f16, letterboxed", demo.Frames, demo.Width, demo.Height))
	out.row("route", t.route())
	out.row("speed", fmt.Sprintf("%.0f frames/s (decoding alone: %.0f)", stages[2].SteadyFPS, stages[0].SteadyFPS))
	out.row("picture", picture)
	return out.print()
}
