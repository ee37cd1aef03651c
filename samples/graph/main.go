// Command graph skips dark frames, finds both motion and objects in the rest, and saves a picture of each tracked
// object while something moves. An input may be a file or a camera.
//
//	go run ./samples/graph MODEL INPUT...
package main

import (
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"log"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// seen is one frame's motion (Left) and objects (Right).
type seen = pipeline.Joined[*vidinfer.FrameMotion, *infer.Inference]

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: graph MODEL INPUT...")
	}
	ctx := context.Background()
	model, err := infer.Open(ctx, os.Args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	graph := func(job *vidinfer.Job, frames vidinfer.FrameStream) pipeline.Stream[seen] {
		branches := pipeline.FanOut(pipeline.Filter(frames, isLit), 2, (*interop.Frame).Retain)
		motions := vidinfer.EachPair(job.Motion(branches[0], motion.Config{}))
		objects := job.Track(job.Infer(branches[1], vidinfer.Task{Model: model}))
		return vidinfer.Write(job, pipeline.Join(motions, objects), vidinfer.SinkFunc[seen](saveCrops))
	}
	for _, err := range vidinfer.Run(ctx, vidinfer.Inputs(os.Args[2:]...), vidinfer.Config{}, graph) {
		if err != nil {
			log.Print(err) // after one input's failure, the others go on
		}
	}
}

// isLit reports whether a frame is bright enough, by shrinking it to one pixel on the device where it lies.
func isLit(_ context.Context, frame *interop.Frame) (bool, error) {
	average, err := convert.Image(frame, 1, 1)
	return err == nil && slices.Max(average.Pix[:3]) > 24, err
}

// saveCrops keeps the latest picture of each track.
func saveCrops(s seen) error {
	if !s.HasLeft || !s.HasRight || len(s.Left.Scene.Regions) == 0 { // an input's first frame has no motion
		return nil
	}
	for _, d := range s.Right.Detections {
		crop, err := s.Right.Crop(d.Box)
		if err != nil {
			return err
		}
		file, err := os.Create(fmt.Sprintf("input%d-track%d.jpg", s.Right.Frame.Input, d.Track))
		if err != nil {
			return err
		}
		if err := errors.Join(jpeg.Encode(file, crop, nil), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
