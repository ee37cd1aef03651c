package vidinfer_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/source"
)

// video is four seconds of grey, at 25 frames a second. A real program would use vidinfer.Inputs("clip.mp4").
func video() []source.Input {
	frame := append([]byte("FRAME\n"), bytes.Repeat([]byte{126}, 64*36)...)
	data := append([]byte("YUV4MPEG2 W64 H36 F25:1 Cmono\n"), bytes.Repeat(frame, 100)...)
	return []source.Input{{Name: "grey", Reader: bytes.NewReader(data)}}
}

func ExampleTensors() {
	spec := convert.Spec{Width: 32, Height: 32, Fit: convert.Letterbox}
	for batch, err := range vidinfer.Tensors(context.Background(), video(), spec, vidinfer.Config{Batch: 64}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(batch.Tensor.Shape(), "from frame", batch.Rows[0].Number)
	}
	// Output:
	// [64 3 32 32] from frame 0
	// [36 3 32 32] from frame 64
}

func ExampleTensors_selection() {
	var config vidinfer.Config
	config.Source.Start, config.Source.FPS = 2*time.Second, 1
	for batch, err := range vidinfer.Tensors(context.Background(), video(), convert.Spec{}, config) {
		if err != nil {
			log.Fatal(err)
		}
		for _, row := range batch.Rows {
			fmt.Println(row.Source, row.Number, row.Time)
		}
	}
	// Output:
	// grey 50 2s
	// grey 75 3s
}
