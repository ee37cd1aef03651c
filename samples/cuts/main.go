// Command cuts lists the cuts in videos.
//
//	go run ./samples/cuts VIDEO...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

func main() {
	inputs := vidinfer.Inputs(os.Args[1:]...)
	for batch, err := range vidinfer.Motion(context.Background(), inputs, motion.Config{}, vidinfer.Config{}) {
		if err != nil {
			log.Print(err) // after one input's failure, the others go on
			continue
		}
		for _, pair := range batch.Pairs {
			if pair.Scene.Cut {
				fmt.Println(pair.Current.Source, "cuts at frame", pair.Current.Number, "after", pair.Current.Time)
			}
		}
	}
}
