// Command phone takes a phone's or a board's raw frames to tensors and motion. It needs neither FFmpeg nor cgo:
//
//	CGO_ENABLED=0 GOARCH=arm64 go build ./samples/phone
//	./phone -device go tp10:1920x1080 frames.raw
//
// With -dmabuf each frame is first put into shared memory and imported, as a camera's own dma-buf would be.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/interop/dmabuf"
	"github.com/vidinfer/vidinfer/source/raw"
	"github.com/vidinfer/vidinfer/stages/motion"
)

func main() {
	device, imported := flag.String("device", "auto", "where kernels run"), flag.Bool("dmabuf", false, "import each frame as a dma-buf")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: phone [-device NAME] [-dmabuf] FORMAT:WxH FILE")
	}
	if err := run(*device, *imported, flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func run(name string, imported bool, format, path string) error {
	config, err := raw.Parse(format)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	reader, err := raw.NewReader(file, config)
	if err != nil {
		return err
	}
	device, _, err := discover.Open(name)
	if err != nil {
		return err
	}
	defer device.Close()
	importer := dmabuf.NewImporter(device)
	defer importer.Close()

	var previous *interop.Frame
	for {
		frame, err := reader.Read()
		if err == nil && imported {
			frame, err = throughDMABuf(importer, frame)
		}
		if err == nil {
			err = describe(device, previous, frame)
		}
		if previous != nil {
			previous.Release()
		}
		if previous = frame; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// throughDMABuf stands for a camera, which would give the descriptor, offsets and pitches itself.
func throughDMABuf(importer *dmabuf.Importer, read *interop.Frame) (*interop.Frame, error) {
	defer read.Release()
	fd, err := unix.MemfdCreate("camera", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	buffer := os.NewFile(uintptr(fd), "camera")
	defer func() { _ = buffer.Close() }()
	if _, err := buffer.Write(read.Planes[0].Memory.Bytes()); err != nil {
		return nil, err
	}
	picture := dmabuf.Picture{Format: read.Format, Width: read.Width, Height: read.Height}
	for _, plane := range read.Planes {
		if plane.Pitch > 0 {
			picture.Planes = append(picture.Planes, dmabuf.Plane{FD: fd, Offset: plane.Offset, Pitch: plane.Pitch})
		}
	}
	frame, err := importer.Frame(picture)
	if err == nil {
		frame.Stamp = read.Stamp
	}
	return frame, err
}

func describe(device *interop.Device, previous, frame *interop.Frame) error {
	converter, err := convert.New(device)
	if err != nil {
		return err
	}
	tensor, err := converter.Convert(convert.Spec{Width: 224, Height: 224, Fit: convert.Crop, Layout: convert.NHWC}, frame)
	if err != nil {
		return err
	}
	defer tensor.Release()
	values, err := tensor.Float32s()
	if err != nil {
		return err
	}
	fmt.Printf("frame %d: %v starts with %.2f\n", frame.Number, tensor.Shape(), values[:3])
	if previous == nil {
		return nil
	}

	estimator, err := motion.New(device)
	if err != nil {
		return err
	}
	result, err := estimator.Estimate(motion.Config{}, motion.Request{Current: motion.Picture{Frame: frame}, Forward: []motion.Picture{{Frame: previous}}})
	if err != nil {
		return err
	}
	defer result.Release()
	scenes, err := result.Scenes()
	if err == nil {
		fmt.Printf("frame %d: the scene moved by %.1f\n", frame.Number, scenes[0].Shift)
	}
	return err
}
