// Command convolve blurs the luma of a video's first frame with a kernel, and writes it as a PNG.
//
//	go run ./samples/convolve VIDEO OUT.png
package main

import (
	"bytes"
	"context"
	_ "embed"
	"image"
	"image/png"
	"log"
	"os"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/opencl"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

//go:embed convolve.cl
var convolve string

// config describes the parameters of the kernel in convolve.cl.
var config = kernel.Config{
	Source: kernel.Source{Name: "convolve.cl", Text: convolve},
	Params: []kernel.Param{
		{Name: "frame", Kind: kernel.Image},
		{Name: "weights", Kind: kernel.Convolution},
		{Name: "out", Kind: kernel.Image, Direction: kernel.Out, Output: grayLikeFrame},
	},
}

// grayLikeFrame gives the format of the kernel's output: an 8-bit gray image of the frame's size.
func grayLikeFrame(in kernel.Formats) (kernel.Format, error) {
	return kernel.Format{Pixels: interop.Gray8, Width: in["frame"].Width, Height: in["frame"].Height}, nil
}

// gaussian is a 5×5 Gaussian blur. Scale is the sum of the weights, so the brightness does not change.
var gaussian = kernel.Weights{Scale: 256, Rows: [][]int16{
	{1, 4, 6, 4, 1},
	{4, 16, 24, 16, 4},
	{6, 24, 36, 24, 6},
	{4, 16, 24, 16, 4},
	{1, 4, 6, 4, 1},
}}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: convolve VIDEO OUT.png")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(path, output string) error {
	device, err := opencl.Open(0, opencl.Config{})
	if err != nil {
		return err
	}
	defer device.Close()
	blur, err := kernel.New(device, config)
	if err != nil {
		return err
	}
	defer blur.Close()

	opener, err := source.NewOpener(device, source.Config{Selection: source.Selection{Limit: 1}})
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
		if err := saveBlurred(blur, frame, output); err != nil {
			return err
		}
	}
	return nil
}

// saveBlurred runs the kernel on the frame, writes the result as a PNG, and releases the frame.
func saveBlurred(blur *kernel.Kernel, frame *interop.Frame, output string) error {
	defer frame.Release()
	outputs, err := blur.Run(kernel.Args{"frame": frame, "weights": gaussian})
	if err != nil {
		return err
	}
	defer outputs.Release()
	out := outputs.Frames["out"]
	picture := &image.Gray{Pix: out.Planes[0].Memory.Bytes(), Stride: out.Planes[0].Pitch, Rect: out.Shown()}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(output, file.Bytes(), 0o644)
}
