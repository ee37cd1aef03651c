// Command phone turns a phone's or a board's raw frames into tensors and motion. It needs neither FFmpeg nor cgo:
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
	device := flag.String("device", "auto", "where kernels run")
	asDMABuf := flag.Bool("dmabuf", false, "import each frame as a dma-buf")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: phone [-device NAME] [-dmabuf] FORMAT:WxH FILE")
	}
	if err := run(*device, *asDMABuf, flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func run(deviceName string, asDMABuf bool, format, path string) error {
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
	device, _, err := discover.Open(deviceName)
	if err != nil {
		return err
	}
	defer device.Close()
	importer := dmabuf.NewImporter(device)
	defer importer.Close()

	// Motion is measured against the previous frame, so each frame is kept until the next has been handled.
	var previous *interop.Frame
	defer func() {
		if previous != nil {
			previous.Release()
		}
	}()
	for {
		frame, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if asDMABuf {
			frame, err = throughDMABuf(importer, frame)
			if err != nil {
				return err
			}
		}
		err = describe(device, previous, frame)
		if previous != nil {
			previous.Release()
		}
		previous = frame
		if err != nil {
			return err
		}
	}
}

// throughDMABuf copies a frame into shared memory, imports the copy, and releases the original. It stands in for a
// camera's driver, which would supply the file descriptor, the offsets and the pitches itself.
func throughDMABuf(importer *dmabuf.Importer, original *interop.Frame) (*interop.Frame, error) {
	defer original.Release()
	fd, err := unix.MemfdCreate("camera", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	buffer := os.NewFile(uintptr(fd), "camera")
	defer func() { _ = buffer.Close() }()
	if _, err := buffer.Write(original.Planes[0].Memory.Bytes()); err != nil {
		return nil, err
	}
	picture := dmabuf.Picture{Format: original.Format, Width: original.Width, Height: original.Height}
	for _, plane := range original.Planes {
		if plane.Pitch > 0 {
			picture.Planes = append(picture.Planes, dmabuf.Plane{FD: fd, Offset: plane.Offset, Pitch: plane.Pitch})
		}
	}
	frame, err := importer.Frame(picture)
	if err != nil {
		return nil, err
	}
	frame.Stamp = original.Stamp
	return frame, nil
}

// describe prints a frame's tensor, and its motion if there is a previous frame.
func describe(device *interop.Device, previous, frame *interop.Frame) error {
	if err := printTensor(device, frame); err != nil {
		return err
	}
	if previous == nil {
		return nil
	}
	return printMotion(device, previous, frame)
}

func printTensor(device *interop.Device, frame *interop.Frame) error {
	converter, err := convert.New(device)
	if err != nil {
		return err
	}
	spec := convert.Spec{Width: 224, Height: 224, Fit: convert.Crop, Layout: convert.NHWC}
	tensor, err := converter.Convert(spec, frame)
	if err != nil {
		return err
	}
	defer tensor.Release()
	values, err := tensor.Float32s()
	if err != nil {
		return err
	}
	fmt.Printf("frame %d: %v starts with %.2f\n", frame.Number, tensor.Shape(), values[:3])
	return nil
}

func printMotion(device *interop.Device, previous, frame *interop.Frame) error {
	estimator, err := motion.New(device)
	if err != nil {
		return err
	}
	request := motion.Request{Current: motion.Picture{Frame: frame}, Forward: []motion.Picture{{Frame: previous}}}
	result, err := estimator.Estimate(motion.Config{}, request)
	if err != nil {
		return err
	}
	defer result.Release()
	scenes, err := result.Scenes()
	if err != nil {
		return err
	}
	fmt.Printf("frame %d: the scene moved by %.1f\n", frame.Number, scenes[0].Shift)
	return nil
}
