// Count says how many objects of each class pass through some videos.
//
// Usage: count MODEL VIDEO...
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
	counts, newest := map[string]int{}, map[int]int{}
	for inference, err := range vidinfer.Infer(ctx, vidinfer.Inputs(os.Args[2:]...), task, vidinfer.Config{}) {
		if err != nil {
			log.Fatal(err)
		}
		// Each input's tracks are numbered as they start.
		input := inference.Frame.Input
		known := newest[input]
		for _, d := range inference.Detections {
			if d.Track > known {
				counts[d.Label]++
				newest[input] = max(newest[input], d.Track)
			}
		}
	}
	fmt.Println(counts)
}
