package interop

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// MaxSide is the most pixels that a surface or a tensor's picture may have on a side.
const MaxSide = 16384

// Format is a pixel format, named as in FFmpeg if FFmpeg has it. Besides the constants, kernels read the planar YUV,
// RGB and grey formats of 8 to 16 bits (such as "yuv422p10le", "gbrp" and "gray12le"), the semi-planar formats (such as
// "nv16" and "p210le"), and "bgr24", "rgba", "bgra" and "rgb48le".
type Format string

// The commonest formats.
const (
	NV12    Format = "nv12"
	P010    Format = "p010le"
	P016    Format = "p016le"
	YUV420P Format = "yuv420p"
	YUV422P Format = "yuv422p"
	YUV444P Format = "yuv444p"
	Gray8   Format = "gray"
	RGB24   Format = "rgb24"

	NV21 Format = "nv21"
	// TP10 is Qualcomm's format. It has NV12's planes, with three 10-bit samples in each 32-bit word.
	TP10 Format = "tp10"
	// The packed 4:2:2 orders.
	YUYV Format = "yuyv422"
	UYVY Format = "uyvy422"
	YVYU Format = "yvyu422"
	VYUY Format = "vyuy422"
	// The Bayer mosaics, which [Surface.Mosaic] describes. MIPI10 packs four samples in five bytes, and MIPI12
	// packs two samples in three bytes.
	MIPI10  Format = "mipi10"
	MIPI12  Format = "mipi12"
	Bayer16 Format = "bayer16"
)

func (f Format) layout() *pixel.Layout { return pixel.Layouts[string(f)] }

// Memory is a block of host or device memory that a plane lies in.
type Memory compute.Memory

// HostMemory wraps bytes, without copying them.
func HostMemory(bytes []byte) Memory { return Memory(compute.HostMemory(bytes)) }

// Bytes returns the bytes of host memory without copying them, or nil for device memory. The bytes are valid until the
// frame's last release, and are complete after its Fence.
//
// Write to the bytes only if you made the frame yourself, or got it from [Frame.Clone]. A decoded frame's bytes are
// read-only: the decoder may still use them as a reference picture, so writing to them corrupts later frames.
func (m Memory) Bytes() []byte { return compute.Memory(m).Host() }

// Device returns the device that the memory is on, or nil for the host.
func (m Memory) Device() *Device { return (*Device)(compute.Memory(m).Device()) }

// Plane locates rows of samples in memory. The samples are read-only, unless you made the frame yourself or got it from
// [Frame.Clone].
type Plane struct {
	Memory Memory
	// Offset is where the first row starts, and Pitch is the distance between rows, both in bytes. They do not apply
	// to an OpenCL image.
	Offset, Pitch int
}

// Surface is a picture's samples as they were coded.
type Surface struct {
	Format        Format
	Width, Height int
	// Planes are in the format's order. Planes that the format does not have are ignored.
	Planes [4]Plane
	Color  Color
	// Mosaic is ignored unless the format is a Bayer format.
	Mosaic Mosaic
}

// Validate checks that the format is one that kernels read, and that every plane lies inside its memory.
func (s *Surface) Validate() error {
	layout := s.Format.layout()
	if layout == nil {
		return fmt.Errorf("unknown pixel format %q", s.Format)
	}
	if err := s.checkSize(); err != nil {
		return err
	}
	if layout.Mosaic {
		if min(s.Width, s.Height) < 2 {
			return errors.New("a mosaic needs 2 pixels on a side")
		}
		if err := s.Mosaic.Validate(s.Format); err != nil {
			return err
		}
	}
	for i := range layout.Planes() {
		if err := s.checkPlane(layout, i); err != nil {
			return err
		}
	}
	return nil
}

func (s *Surface) checkSize() error {
	if min(s.Width, s.Height) < 1 || max(s.Width, s.Height) > MaxSide {
		return fmt.Errorf("a surface of %dx%d: sides must be from 1 to %d", s.Width, s.Height, MaxSide)
	}
	return nil
}

func (s *Surface) checkPlane(layout *pixel.Layout, index int) error {
	plane := s.Planes[index]
	memory, firstMemory := compute.Memory(plane.Memory), compute.Memory(s.Planes[0].Memory)
	if memory.Device() != firstMemory.Device() {
		return fmt.Errorf("plane %d is not on the same device as plane 0", index)
	}
	if (memory.Image() == nil) != (firstMemory.Image() == nil) {
		return errors.New("either every plane is an image, or none is")
	}
	if image := memory.Image(); image != nil {
		return s.checkImage(layout, index, image)
	}

	rowBytes, rows := layout.PlaneSize(index, s.Width, s.Height)
	if plane.Pitch < rowBytes {
		return fmt.Errorf("plane %d has a pitch of %d bytes, and its rows need %d", index, plane.Pitch, rowBytes)
	}
	// These bounds keep the sum below from overflowing.
	const maxOffset, maxPitch = 1 << 40, 1 << 29
	isInRange := plane.Offset >= 0 && plane.Offset <= maxOffset && plane.Pitch <= maxPitch
	if !isInRange || plane.Offset+(rows-1)*plane.Pitch+rowBytes > memory.Size() {
		return fmt.Errorf("plane %d, %d rows of pitch %d from byte %d, does not fit in %d bytes",
			index, rows, plane.Pitch, plane.Offset, memory.Size())
	}
	return nil
}

func (s *Surface) checkImage(layout *pixel.Layout, index int, image *compute.Image) error {
	samples, rows := layout.PlaneSamples(index, s.Width, s.Height)
	if image.Width<<image.Shift < samples || image.Height < rows {
		return fmt.Errorf("plane %d, %d rows of %d samples, does not fit in its %dx%d image",
			index, rows, samples, image.Width, image.Height)
	}
	if image.Bits != layout.Depth && image.Bits != layout.Depth+layout.Shift {
		return fmt.Errorf("plane %d is an image of %d bits, which cannot hold %s", index, image.Bits, s.Format)
	}
	return nil
}
