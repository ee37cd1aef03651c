// Command count says how many objects of each class pass through some videos.
//
//	go run ./samples/count MODEL VIDEO...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: count MODEL VIDEO...")
	}
	ctx := context.Background()
	model, err := infer.Open(ctx, os.Args[1], nil)
	if err != nil {
		log.Fatal(err)
	}
	task := vidinfer.Task{Model: model, Config: infer.Config{Threshold: new(0.6)}, Track: true, Gate: true}
	counts := map[string]int{}   // by class
	newestTrack := map[int]int{} // by input
	for inference, err := range vidinfer.Infer(ctx, vidinfer.Inputs(os.Args[2:]...), task, vidinfer.Config{}) {
		if err != nil {
			log.Fatal(err)
		}
		// An input's tracks are numbered in the order in which they start, so a higher number means a new object.
		input := inference.Frame.Input
		alreadyCounted := newestTrack[input]
		for _, d := range inference.Detections {
			if d.Track > alreadyCounted {
				counts[d.Label]++
				newestTrack[input] = max(newestTrack[input], d.Track)
			}
		}
	}
	fmt.Println(counts)
}
