package interop

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/pixel"
)

// MaxSide is the most pixels that a surface or a tensor's picture may have on a side.
const MaxSide = 16384

// Format is a pixel format, by FFmpeg's name for it. Besides the constants, kernels read the planar YUV, RGB and grey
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
	// Offset is where the first row starts, and Pitch the distance to the next, in bytes.
	Offset, Pitch int
}

// Surface is a picture's samples as they were coded.
type Surface struct {
	Format        Format
	Width, Height int
	// Planes are in the format's order. Those that it does not have are ignored.
	Planes [4]Plane
	Color  Color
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
	for i, plane := range s.Planes[:layout.Planes()] {
		rowBytes, rows := layout.PlaneSize(i, s.Width, s.Height)
		size := compute.Memory(plane.Memory).Size()
		switch {
		case plane.Memory.Device() != s.Planes[0].Memory.Device():
			return fmt.Errorf("plane %d is not on the same device as plane 0", i)
		case plane.Pitch < rowBytes:
			return fmt.Errorf("plane %d has a pitch of %d bytes, and its rows need %d", i, plane.Pitch, rowBytes)
		case plane.Offset < 0 || max(plane.Offset, plane.Pitch) > 1<<40 || plane.Offset+(rows-1)*plane.Pitch+rowBytes > size:
			return fmt.Errorf("plane %d, %d rows of pitch %d from byte %d, does not fit in %d bytes", i, rows, plane.Pitch, plane.Offset, size)
		}
	}
	return nil
}
