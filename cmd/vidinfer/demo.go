package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/frontend/bench"
	"github.com/vidinfer/vidinfer/internal/frontend/demo"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

func demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "demo", Short: "Run the whole pipeline on a generated clip, and leave a picture", Args: cobra.NoArgs,
		Example: "  vidinfer demo\n  vidinfer demo -o /tmp/demo --device go",
	}
	folder := command.Flags().StringP("output", "o", "demo", "the `FOLDER` for the clip and the picture")
	in := inputFlags{Reading: new(options.Reading)}
	options.AddRoute(command.Flags(), &in.Config)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := in.Config.Validate(); err != nil {
			return usageError{err}
		}
		return runDemo(command.Context(), *folder, in)
	}
	return command
}

func runDemo(ctx context.Context, folder string, in inputFlags) error {
	clip := filepath.Join(folder, "clip.mp4")
	video := filepath.Join(folder, "motion.mp4")
	picture := filepath.Join(folder, "motion.png")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Generating", clip)
	if err := demo.WriteClip(ctx, clip); err != nil {
		return fmt.Errorf("writing %s: %w", clip, err)
	}
	inputs := []source.Input{{Path: clip}}
	spec := convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, Pad: 114, DType: interop.F16}
	fmt.Fprintln(os.Stderr, "Timing tensors")
	stages, err := bench.Tensors(ctx, inputs, spec, in.Config)
	if err != nil {
		return err
	}

	fmt.Fprintln(os.Stderr, "Timing motion")
	searched, err := bench.Motion(ctx, inputs, motion.Config{}, in.Config)
	if err != nil {
		return err
	}

	fmt.Fprintln(os.Stderr, "Drawing", video)
	r, err := in.newReporter(ctx, inputs)
	if err != nil {
		return err
	}
	err = writeMotion(ctx, sink.MotionConfig{Video: video, Inputs: inputs}, motion.Config{}, in.Config, r)
	if err := r.close(err); err != nil {
		return err
	}
	if err := writeStill(ctx, video, picture, in); err != nil {
		return err
	}

	var out table
	out.row("clip", fmt.Sprintf("%d frames of %dx%d", demo.Frames, demo.Width, demo.Height))
	out.row("route", r.route())
	out.row("decoding", fmt.Sprintf("%.0f frames/s", stages[0].SteadyFPS))
	out.row("tensors", fmt.Sprintf("%.0f frames/s, to 640x640 f16", stages[2].SteadyFPS))
	out.row("motion", fmt.Sprintf("%.0f frames/s, to vectors and regions", searched[2].SteadyFPS))
	out.row("video", video)
	out.row("picture", picture)
	return out.print()
}

// writeStill saves one frame of the annotated video as a picture.
func writeStill(ctx context.Context, video, picture string, in inputFlags) error {
	inputs := vidinfer.Inputs(video)
	in.Config.Source.Frames = []int{demo.Frames * 2 / 5}
	r, err := in.newReporter(ctx, inputs)
	if err != nil {
		return err
	}
	still := vidinfer.Tensors(ctx, inputs, convert.Spec{}, in.Config)
	return r.close(writeTensors(ctx, sink.TensorConfig{Path: picture, Inputs: inputs}, still, r))
}
