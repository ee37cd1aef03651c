// Command tensors reads videos as batches of 224×224 tensors, two frames a second, ready for an ImageNet model.
//
//	go run ./samples/tensors VIDEO...
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
)

func main() {
	spec := convert.Spec{
		Width: 224, Height: 224, Fit: convert.Crop, CropFraction: 0.875,
		Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225},
	}
	config := vidinfer.Config{Batch: 32}
	config.Source.FPS = 2
	for batch, err := range vidinfer.Tensors(context.Background(), vidinfer.Inputs(os.Args[1:]...), spec, config) {
		if err != nil {
			log.Print(err) // after one input's failure, the others go on
			continue
		}
		first := batch.Rows[0]
		fmt.Println(batch.Tensor.Shape(), "on", batch.Tensor.Device().Name(), "from", first.Source, "at", first.Time)
	}
}
