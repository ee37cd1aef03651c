package interop

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
)

// MaxSide is the most pixels that a surface or a tensor's picture may have on a side.
const MaxSide = 16384

// Format is a pixel format, by FFmpeg's name for it if it has one. Besides the constants, kernels read the planar YUV, RGB and grey
// formats of 8 to 16 bits ("yuv422p10le", "gbrp", "gray12le"), the semi-planar ones ("nv16", "p210le"), and "bgr24",
// "rgba", "bgra" and "rgb48le".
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
	// TP10 is Qualcomm's: NV12's planes, with three 10-bit samples in each 32-bit word.
	TP10 Format = "tp10"
	// The packed 4:2:2 orders.
	YUYV Format = "yuyv422"
	UYVY Format = "uyvy422"
	YVYU Format = "yvyu422"
	VYUY Format = "vyuy422"
	// The Bayer mosaics, which [Surface.Mosaic] describes. MIPI10 has four samples in five bytes, and MIPI12 two in three.
	MIPI10  Format = "mipi10"
	MIPI12  Format = "mipi12"
	Bayer16 Format = "bayer16"
)

func (f Format) layout() *pixel.Layout { return pixel.Layouts[string(f)] }

// Memory is a block of host or device memory that a plane lies in.
type Memory compute.Memory

// HostMemory wraps bytes, without copying them.
func HostMemory(bytes []byte) Memory { return Memory(compute.HostMemory(bytes)) }

// Bytes returns host memory's bytes, or nil for a device's.
func (m Memory) Bytes() []byte { return compute.Memory(m).Host() }

// Device returns the device that the memory is on, or nil for the host.
func (m Memory) Device() *Device { return (*Device)(compute.Memory(m).Device()) }

// Plane is rows of samples.
type Plane struct {
	Memory Memory
	// Offset is where the first row starts, and Pitch the distance to the next, in bytes. An image has neither.
	Offset, Pitch int
}

// Surface is a picture's samples as they were coded.
type Surface struct {
	Format        Format
	Width, Height int
	// Planes are in the format's order. Those that it does not have are ignored.
	Planes [4]Plane
	Color  Color
	// Mosaic counts only in a Bayer format.
	Mosaic Mosaic
}

// Validate checks that the format is one that kernels read, and that every plane lies inside its memory.
func (s *Surface) Validate() error {
	layout := s.Format.layout()
	if layout == nil {
		return fmt.Errorf("unknown pixel format %q", s.Format)
	}
	if min(s.Width, s.Height) < 1 || max(s.Width, s.Height) > MaxSide {
		return fmt.Errorf("a surface of %dx%d: sides must be from 1 to %d", s.Width, s.Height, MaxSide)
	}
	if layout.Mosaic {
		if min(s.Width, s.Height) < 2 {
			return errors.New("a mosaic needs 2 pixels on a side")
		}
		if err := s.Mosaic.Validate(s.Format); err != nil {
			return err
		}
	}
	for i, plane := range s.Planes[:layout.Planes()] {
		rowBytes, rows := layout.PlaneSize(i, s.Width, s.Height)
		samples, _ := layout.PlaneSamples(i, s.Width, s.Height)
		size, image := compute.Memory(plane.Memory).Size(), compute.Memory(plane.Memory).Image()
		switch {
		case plane.Memory.Device() != s.Planes[0].Memory.Device():
			return fmt.Errorf("plane %d is not on the same device as plane 0", i)
		case (image == nil) != (compute.Memory(s.Planes[0].Memory).Image() == nil):
			return errors.New("either every plane is an image, or none is")
		case image != nil && (image.Width<<image.Shift < samples || image.Height < rows):
			return fmt.Errorf("plane %d, %d rows of %d samples, does not fit in its %dx%d image", i, rows, samples, image.Width, image.Height)
		case image != nil && image.Bits != layout.Depth && image.Bits != layout.Depth+layout.Shift:
			return fmt.Errorf("plane %d is an image of %d bits, which cannot hold %s", i, image.Bits, s.Format)
		case image != nil:
		case plane.Pitch < rowBytes:
			return fmt.Errorf("plane %d has a pitch of %d bytes, and its rows need %d", i, plane.Pitch, rowBytes)
		case plane.Offset < 0 || plane.Offset > 1<<40 || plane.Pitch > 1<<29 || plane.Offset+(rows-1)*plane.Pitch+rowBytes > size:
			return fmt.Errorf("plane %d, %d rows of pitch %d from byte %d, does not fit in %d bytes", i, rows, plane.Pitch, plane.Offset, size)
		}
	}
	return nil
}
