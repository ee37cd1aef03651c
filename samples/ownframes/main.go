// Command ownframes converts a frame that the program made itself. It links without FFmpeg.
//
//	go run ./samples/ownframes
package main

import (
	"bytes"
	"fmt"
	"log"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	device, _, err := discover.Open("auto")
	if err != nil {
		return err
	}
	defer device.Close()
	converter, err := convert.New(device)
	if err != nil {
		return err
	}

	frame := redFrame(1280, 720)
	defer frame.Release()

	spec := convert.Spec{Width: 320, Height: 180, DType: interop.U8, Layout: convert.NHWC}
	tensor, err := converter.Convert(spec, frame)
	if err != nil {
		return err
	}
	defer tensor.Release()
	rgb, err := tensor.Map(interop.Read)
	if err != nil {
		return err
	}
	fmt.Printf("%v on %s starts with %d\n", tensor.Shape(), device.Name(), rgb[:3])
	return tensor.Unmap()
}

// redFrame makes a red NV12 frame in host memory. NV12 has a plane of luma, and a plane of interleaved Cb and Cr at
// half the width and half the height.
func redFrame(width, height int) *interop.Frame {
	luma := bytes.Repeat([]byte{63}, width*height)
	chroma := bytes.Repeat([]byte{102, 240}, width*height/4)
	planes := [4]interop.Plane{
		{Memory: interop.HostMemory(luma), Pitch: width},
		{Memory: interop.HostMemory(chroma), Pitch: width},
	}
	return &interop.Frame{Surface: interop.Surface{Format: interop.NV12, Width: width, Height: height, Planes: planes}}
}
