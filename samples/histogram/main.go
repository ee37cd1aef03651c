// Command histogram prints the luma histogram of a video's keyframes. An OpenCL kernel does the counting.
//
//	go run ./samples/histogram VIDEO
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/opencl"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

//go:embed luma.cl
var luma string

// config describes the parameters of the kernel in luma.cl.
var config = kernel.Config{
	Source: kernel.Source{Name: "luma.cl", Text: luma},
	Params: []kernel.Param{
		{Name: "frame", Kind: kernel.Image},
		{Name: "levels", Kind: kernel.Histogram, Direction: kernel.Out, Output: levelsFormat},
	},
}

// levelsFormat gives the format of the kernel's output: 32 bins that cover the 256 levels of luma.
func levelsFormat(kernel.Formats) (kernel.Format, error) {
	return kernel.Format{Shape: []int{32}, Range: 256}, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: histogram VIDEO")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(path string) error {
	device, err := opencl.Open(0, opencl.Config{})
	if err != nil {
		return err
	}
	defer device.Close()
	histogram, err := kernel.New(device, config)
	if err != nil {
		return err
	}
	defer histogram.Close()

	opener, err := source.NewOpener(device, source.Config{Selection: source.Selection{Keyframes: true}})
	if err != nil {
		return err
	}
	defer opener.Close()
	reader, err := opener.Open(context.Background(), source.Input{Path: path})
	if err != nil {
		return err
	}
	defer reader.Close()
	for frame, err := range reader.Frames() {
		if err != nil {
			return err
		}
		if err := show(histogram, frame); err != nil {
			return err
		}
	}
	return nil
}

// show runs the kernel on the frame, prints the histogram as a line of bars, and releases the frame.
func show(histogram *kernel.Kernel, frame *interop.Frame) error {
	defer frame.Release()
	outputs, err := histogram.Run(kernel.Args{"frame": frame})
	if err != nil {
		return err
	}
	defer outputs.Release()
	counts, err := outputs.Tensors["levels"].Float32s()
	if err != nil {
		return err
	}
	heights := []rune(" ▁▂▃▄▅▆▇█")
	maxCount := slices.Max(counts)
	var bars []rune
	for _, count := range counts {
		bars = append(bars, heights[int(8*count/maxCount+0.5)])
	}
	fmt.Printf("%8.2f s  black |%s| white\n", frame.Time.Seconds(), string(bars))
	return nil
}
