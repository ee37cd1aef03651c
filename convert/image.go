package convert

import (
	"errors"
	"fmt"
	"image"
	"math"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cpu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// imageTables serves every call of Image. Resampling tables do not depend on the device.
var imageTables tableCache

// hostDevice converts the frames in host memory for Image. It stays open until the process ends.
var hostDevice = sync.OnceValues(func() (*compute.Device, error) {
	device, err := cpu.Open(cpu.Options{})
	if errors.Is(err, cpu.ErrNoKernels) {
		return cpu.OpenGo()
	}
	return device, err
})

// Image returns the frame's region as an image in host memory, which the caller owns. The image is upright, and its
// colours are converted and tone-mapped as a tensor's are. Its top left corner is (0, 0).
//
// The region is scaled to width × height, with bilinear antialiasing. If both are 0, the image has the region's own
// size in picture pixels. If only one is 0, that side is chosen to keep the shape in which a player shows the region.
//
// The conversion runs on the device that the frame lies on, or on the CPU for a frame in host memory, and only the
// result is copied to the host. A small image is therefore cheap enough to make of every frame. A decoded frame can
// still be converted after its device is closed. Image is safe for concurrent use.
func Image(frame *interop.Frame, width, height int) (*image.RGBA, error) {
	if err := checkFrame(frame); err != nil {
		return nil, err
	}
	spec, err := imageSpec(frame, width, height)
	if err != nil {
		return nil, err
	}
	device := (*compute.Device)(frame.Planes[0].Memory.Device())
	if device == nil {
		if device, err = hostDevice(); err != nil {
			return nil, err
		}
	}

	// The result goes to scratch memory, because a closed device makes no new tensors.
	converter := Converter{device: device, tables: &imageTables}
	work := device.Begin()
	out := work.Scratch(spec.pictureBytes())
	converter.enqueue(work, spec, []*interop.Frame{frame}, 0, out)
	picture := image.NewRGBA(image.Rect(0, 0, spec.Width, spec.Height))
	if err := work.Read(out, spec.pictureBytes(), func(rgb []byte) { addAlpha(picture.Pix, rgb) }); err != nil {
		return nil, err
	}
	return picture, nil
}

// imageSpec returns the resolved spec for the packed RGB of an image.
func imageSpec(frame *interop.Frame, width, height int) (Spec, error) {
	if min(width, height) < 0 || max(width, height) > interop.MaxSide {
		return Spec{}, fmt.Errorf("an image of %dx%d: sides must be from 0 to %d", width, height, interop.MaxSide)
	}
	shownWidth, shownHeight := displaySize(frame)
	switch {
	case width == 0 && height > 0:
		width = max(int(math.Round(float64(height)*shownWidth/shownHeight)), 1)
	case height == 0 && width > 0:
		height = max(int(math.Round(float64(width)*shownHeight/shownWidth)), 1)
	}
	spec := Spec{Width: width, Height: height, DType: interop.U8, Layout: NHWC}.Resolve(frame)
	return spec, spec.validateResolved()
}

// addAlpha copies packed RGB pixels to opaque RGBA pixels.
func addAlpha(rgba, rgb []byte) {
	for len(rgb) >= 3 && len(rgba) >= 4 {
		*(*[4]byte)(rgba) = [4]byte{rgb[0], rgb[1], rgb[2], 0xFF}
		rgba, rgb = rgba[4:], rgb[3:]
	}
}
