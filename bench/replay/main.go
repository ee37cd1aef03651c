// Command replay gives stored detections, with their videos, to the tracking stage. bench/tracking.py runs it.
//
//	replay [-threshold SCORE] [-no-motion] VIDEO.mp4...
//
// VIDEO.json holds a list of [x1, y1, x2, y2, score] for each frame. The output is JSON too: for each video and frame,
// the reported boxes by track number.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/track"
)

func main() {
	var config track.Config
	threshold := flag.Float64("threshold", infer.DefaultThreshold, "detections under this score are weak")
	flag.BoolVar(&config.NoMotion, "no-motion", false, "track by the boxes alone")
	flag.Parse()
	if err := replay(flag.Args(), *threshold, config); err != nil {
		log.Fatal(err)
	}
}

func replay(videos []string, threshold float64, config track.Config) error {
	stored := make([][][][5]float64, len(videos))
	for i, video := range videos {
		text, err := os.ReadFile(strings.TrimSuffix(video, ".mp4") + ".json")
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &stored[i]); err != nil {
			return fmt.Errorf("the detections of %s: %w", video, err)
		}
	}
	detect := func(_ context.Context, frame *interop.Frame) (*infer.Inference, error) {
		if frame.Number >= len(stored[frame.Input]) {
			frame.Release()
			return nil, fmt.Errorf("%s has no detections for frame %d", frame.Source, frame.Number)
		}
		return inferenceOf(frame, stored[frame.Input][frame.Number], threshold), nil
	}
	graph := func(job *vidinfer.Job, frames vidinfer.FrameStream) vidinfer.InferenceStream {
		return job.TrackWith(pipeline.Map(frames, 1, detect), config)
	}

	tracks := make([][]map[int]infer.Box, len(videos))
	for inference, err := range vidinfer.Run(context.Background(), vidinfer.Inputs(videos...), vidinfer.Config{}, graph) {
		if err != nil {
			return err
		}
		boxes := map[int]infer.Box{}
		for _, d := range inference.Detections {
			boxes[d.Track] = d.Box
		}
		tracks[inference.Frame.Input] = append(tracks[inference.Frame.Input], boxes)
	}
	return json.NewEncoder(os.Stdout).Encode(tracks)
}

func inferenceOf(frame *interop.Frame, rows [][5]float64, threshold float64) *infer.Inference {
	inference := &infer.Inference{Frame: frame, Inferred: true}
	for _, row := range rows {
		d := infer.Detection{Class: infer.Class{Score: row[4]}, Box: infer.Box(row[:4])}
		if d.Score >= threshold {
			inference.Detections = append(inference.Detections, d)
		} else {
			inference.Weak = append(inference.Weak, d)
		}
	}
	return inference
}
